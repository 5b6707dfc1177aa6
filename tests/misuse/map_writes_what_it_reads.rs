//! An output is read only through `InPlace`, element for element.

use cuguard::expr::{Expr, Map, View};
use cuguard::{DeviceBuffer, Stream};

fn misuse(stream: &Stream, mut matrix: DeviceBuffer<f32>) {
    let transposed = View::strided(&matrix, &[2, 2], &[1, 2]).unwrap();
    let _ = Map::new(|a: Expr<f32>| a).run(stream, transposed, &mut matrix);
}

fn main() {}
