//! An expression converts nothing by itself.

use cuguard::expr::{Expr, Map};

fn main() {
    Map::new(|a: Expr<f32>, b: Expr<f64>| a.max(b));
}
