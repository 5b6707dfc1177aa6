//! Maps, reductions, and whole jobs that are written with expressions.

mod closures;
mod images;
mod maps;
mod reductions;

use crate::race::{Case, case};

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("map/axpy", maps::axpy),
        case("map/product", maps::product),
        case("map/row", maps::row),
        case("map/cast", maps::cast),
        case("map-call", maps::call),
    ];
    for (name, axes) in [("whole", &[0, 1][..]), ("rows", &[1]), ("columns", &[0])] {
        cases.push(case(&format!("reduce/sum-{name}"), |bench| reductions::sum(bench, axes)));
        cases.push(case(&format!("reduce/argmax-{name}"), |bench| reductions::argmax(bench, axes)));
    }
    cases.extend([
        case("closure/1024", |bench| closures::phase_filter(bench, 1024)),
        case("closure/4096", |bench| closures::phase_filter(bench, 4096)),
        case("phase", images::phase),
        case("lucy2d", |bench| images::lucy(bench, &[2048, 2048])),
        case("lucy3d", |bench| images::lucy(bench, &[64, 512, 512])),
    ]);
    cases
}
