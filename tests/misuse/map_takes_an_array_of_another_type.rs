//! A map would read past the end of an array with narrower elements.

use cuguard::expr::{Expr, Map};
use cuguard::{DeviceBuffer, Stream};

fn misuse(stream: &Stream, bytes: &DeviceBuffer<u8>, out: &mut DeviceBuffer<f64>) {
    let _ = Map::new(|a: Expr<f64>| a).run(stream, bytes, out);
}

fn main() {}
