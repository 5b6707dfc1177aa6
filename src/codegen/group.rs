//! The operations that several elements of a thread take together, so that they share a branch.

use super::angle::{self, Circular};
use super::dynamic::Dynamic;
use super::kernel::Kernel;
use super::precision::Precision;
use super::quotient::quotients;
use crate::shape::{Format, Primitive};

const DOUBLE: Primitive = Primitive::Float(Format::F64);

/// An angle less its whole quarter turns.
#[derive(Clone, Copy)]
pub(crate) struct ReducedAngle<'k>([Dynamic<'k>; 2]);

impl<'k> ReducedAngle<'k> {
    pub fn apply(self, function: Circular) -> Dynamic<'k> {
        fn typed<'k, F: Precision>(function: Circular, parts: [Dynamic<'k>; 2]) -> Dynamic<'k> {
            let value = angle::evaluate::<F>(function, parts.map(Dynamic::typed));
            Dynamic::of(value, parts[0].primitive).fitted()
        }
        match self.0[0].primitive {
            DOUBLE => typed::<f64>(function, self.0),
            _ => typed::<f32>(function, self.0),
        }
    }
}

impl<'k> Kernel<'k> {
    /// The angles are of one type.
    pub fn reduce_angles(self, angles: &[Dynamic<'k>]) -> Vec<ReducedAngle<'k>> {
        fn typed<'k, F: Precision>(k: Kernel<'k>, all: &[Dynamic<'k>]) -> Vec<ReducedAngle<'k>> {
            let reduced = angle::reduce::<F>(k, &Vec::from_iter(all.iter().map(|it| [it.typed()])));
            let untyped = |part| Dynamic::of(part, all[0].primitive);
            reduced.into_iter().map(|parts| ReducedAngle(parts.map(untyped))).collect()
        }
        match angles[0].primitive {
            DOUBLE => typed::<f64>(self, angles),
            _ => typed::<f32>(self, angles),
        }
    }

    /// The quotient of each dividend and divisor, which are floats of one type.
    pub fn divide(self, pairs: &[[Dynamic<'k>; 2]]) -> Vec<Dynamic<'k>> {
        fn typed<'k, F: Precision>(k: Kernel<'k>, pairs: &[[Dynamic<'k>; 2]]) -> Vec<Dynamic<'k>> {
            let operands = Vec::from_iter(pairs.iter().map(|pair| pair.map(Dynamic::typed)));
            let untyped = |value| Dynamic::of(value, pairs[0][0].primitive).fitted();
            quotients::<F>(k, &operands).into_iter().map(untyped).collect()
        }
        match pairs[0][0].primitive {
            DOUBLE => typed::<f64>(self, pairs),
            _ => typed::<f32>(self, pairs),
        }
    }
}
