//! Non-uniform transforms of types 1 and 2. A side's note has its memory, which includes its points, and its error.

mod problem;
mod rival;

use crate::bench::{Bench, per_call};
use crate::failure::Result;
use crate::peers::cufinufft::{Options, SIDE};
use crate::peers::peers;
use crate::race::{Case, Outcome, Side, case, race};
use cuguard::expr::{Expr, Float};
use cuguard::job::Job;
use cuguard::nufft::Nufft;
use problem::{Field, Points, Problem, Shape};
use rival::Rival;
use std::rc::Rc;
use std::time::Instant;

/// A call can take a fifth of a second.
const ROUNDS: usize = 6;
const CALLS: usize = 2;

pub fn cases() -> Vec<Case> {
    let shape = |modes, count, batch, tolerance, points| Shape {
        kind: 0,
        modes,
        count,
        batch,
        tolerance,
        points,
    };
    let all = [
        ("1d", shape(&[1_000_000], 10_000_000, 1, 1e-4, Points::Uniform)),
        ("2d", shape(&[320; 2], 10_000_000, 1, 1e-4, Points::Uniform)),
        ("radial2d", shape(&[320; 2], 1 << 18, 16, 1e-4, Points::Radial)),
        ("2d-f64", shape(&[2048; 2], 1 << 22, 1, 1e-9, Points::Uniform)),
        ("radial3d", shape(&[256; 3], 1 << 24, 1, 1e-4, Points::Radial)),
        ("3d-f64", shape(&[256; 3], 1 << 24, 1, 1e-6, Points::Uniform)),
    ];
    let both = |(name, shape): (&'static str, Shape)| {
        let run = if name.ends_with("f64") { transform::<f64> } else { transform::<f32> };
        [1, 2].map(|kind| {
            case(&format!("nufft{kind}/{name}"), move |bench| run(bench, Shape { kind, ..shape }))
        })
    };
    all.into_iter().flat_map(both).collect()
}

fn side<'a>(
    bench: &'a Bench,
    name: &'static str,
    (bytes, error): (usize, f64),
    mut work: impl FnMut() -> Result + 'a,
) -> Side<'a> {
    let sample = move || {
        let start = bench.stream.synchronize().map(|()| Instant::now())?;
        (0..CALLS).try_for_each(|_| work())?;
        Ok(bench.stream.synchronize().map(|()| per_call(start.elapsed(), CALLS))?)
    };
    Side {
        note: format!("{:.1} MiB, error {error:.1e}", bytes as f64 / f64::from(1 << 20)),
        ..Side::new(name, sample)
    }
}

/// A side for each name, of which any second sorts the points too. It also returns their error.
fn ours<'a, F: Float + Into<f64>>(
    bench: &'a Bench,
    names: &[&'static str],
    problem: &'a Problem<F>,
) -> Result<(Vec<Side<'a>>, f64)> {
    let (stream, shape) = (&bench.stream, problem.shape);
    let nufft = Nufft::<F>::new(shape.modes, shape.tolerance)?;
    let sort = Job::new(move |x: Expr<F>| nufft.sort(x));
    let job = Job::new(move |points: Expr<u32>, input: Field<F>| match shape.kind {
        1 => nufft.type1(points, input),
        _ => nufft.type2(points, input),
    });
    let points = sort.call(stream, &problem.coordinates)?;
    let bytes = job.temporary_bytes(&bench.context, &[points.shape(), problem.input.shape()])?
        + 4 * points.len();
    let points = std::cell::RefCell::new(points);
    let work = Rc::new(move |sorts: bool| -> Result {
        if sorts {
            sort.run(stream, &problem.coordinates, &mut *points.borrow_mut())?;
        }
        Ok(job.run(
            stream,
            (&*points.borrow(), &problem.input),
            &mut *problem.output.borrow_mut(),
        )?)
    });
    let error = problem.error_of(stream, || work(true))?;
    if error > shape.tolerance || error.is_nan() {
        return Err(format!("{} has a relative error of {error:.1e}", names[0]).into());
    }
    let each = |(name, sorts)| {
        let work = work.clone();
        side(bench, name, (bytes, error), move || work(sorts))
    };
    Ok((names.iter().copied().zip([false, true]).map(each).collect(), error))
}

fn transform<F: Float + Into<f64>>(bench: &Bench, shape: Shape) -> Result<Vec<Outcome>> {
    let [problem, tenfold, clustered] = [
        shape,
        Shape { count: 10 * shape.count, ..shape },
        Shape { points: Points::Clustered, ..shape },
    ]
    .map(|it| Problem::<F>::new(&bench.stream, it));
    let (problem, tenfold, clustered) = (problem?, tenfold?, clustered?);
    let (mut sides, error) = ours(bench, &["cuguard", "cuguard-sorting"], &problem)?;
    sides.extend(ours(bench, &["cuguard-tenfold"], &tenfold)?.0);
    sides.extend(ours(bench, &["cuguard-clustered"], &clustered)?.0);

    bench.set_current(true)?;
    let rivals = peers()
        .cufinufft
        .as_ref()
        .map(|it| Rival::best(&bench.stream, it, &problem, error))
        .transpose()?;
    let mut sides: Vec<Side> = sides;
    if let Some([matched, asked]) = &rivals {
        for (name, rival, sorts) in [
            (SIDE, matched, false),
            ("cufinufft-sorting", matched, true),
            ("cufinufft-as-asked", asked, false),
        ] {
            let Options { method, tolerance, oversampling, .. } = rival.plan.options;
            let bytes = rival.plan.bytes + problem.coordinates.len() * size_of::<F>();
            let work = move || {
                if sorts { rival.plan.set_points() } else { Ok(()) }.and_then(|()| rival.run())
            };
            let mut own = side(bench, name, (bytes, rival.error), work);
            own.note += &format!(
                ", method {method}, oversampling {oversampling}, tolerance {tolerance:.0e}"
            );
            sides.push(own);
        }
    }
    // Every side has been checked.
    race(bench, ROUNDS, sides, |_| Ok(()))
}
