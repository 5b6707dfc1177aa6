//! A value belongs to one kernel.

#![allow(unused)]

#[path = "../../src/codegen/mod.rs"]
mod codegen;
#[path = "../../src/shape/format.rs"]
mod shape;

use codegen::*;

fn misuse(outer: Kernel) {
    Ptx::emit("inner".into(), |inner| drop(inner.block() + outer.block()));
}

fn main() {}
