//! The data of a non-uniform transform, and some of its direct sums in `f64`. Both are made on the device.

use crate::failure::Result;
use crate::reference::{C64, sample_indices, unravel};
use cuguard::expr::{Array, Expr, Float};
use cuguard::job::{Boundary, Job, arange, constant, normal, uniform};
use cuguard::{Complex, Stream};
use std::cell::RefCell;
use std::f64::consts::{PI, TAU};

const PROBES: usize = 96;
const SPOKE: usize = 512;

pub type Field<F> = Expr<Complex<F>>;

#[derive(Clone, Copy)]
pub enum Points {
    Uniform,
    Radial,
    /// Within one cell of the modes' own grid along each axis.
    Clustered,
}

#[derive(Clone, Copy)]
pub struct Shape {
    /// The type, which is 1 or 2.
    pub kind: usize,
    pub modes: &'static [usize],
    pub count: usize,
    pub batch: usize,
    pub tolerance: f64,
    pub points: Points,
}

impl Shape {
    /// Those of the input and of the output.
    pub fn arrays(self) -> [Vec<usize>; 2] {
        let mut both = [vec![self.batch, self.count], [&[self.batch], self.modes].concat()];
        both.rotate_left(self.kind - 1);
        both
    }

    fn coordinates(self, seed: Expr<u64>) -> Expr<f64> {
        let (rank, count) = (self.modes.len(), self.count);
        let turns = || uniform::<f64>(seed, [rank, count]) - 0.5;
        match self.points {
            Points::Uniform => turns() * TAU,
            Points::Clustered => turns() * (TAU / self.modes[0] as f64),
            Points::Radial => {
                let directions = normal::<f64>(seed, [rank, count / SPOKE, 1]);
                let radii = arange(SPOKE).cast::<f64>() * (TAU / SPOKE as f64) - PI;
                (directions / directions.powi(2).sum(0).sqrt() * radii).reshape([rank, count])
            }
        }
    }

    /// The last row's output at some indices.
    fn sums(self, indices: &[usize], x: Expr<f64>, input: Field<f64>) -> Field<f64> {
        let (rank, input) = (self.modes.len(), input.at(0, -1));
        let frequency =
            |axis: usize, index: Expr<i64>| (index - self.modes[axis] as i64 / 2).cast::<f64>();
        let column = |own: &dyn Fn(usize) -> usize| {
            constant::<i64>(&Vec::from_iter(indices.iter().map(|&it| own(it) as i64)), [PROBES, 1])
        };
        if self.kind == 1 {
            let phases = (0..rank).map(|axis| {
                frequency(axis, column(&|it| unravel(it, self.modes)[axis])) * x.at(0, axis)
            });
            return (input * Field::cis(phases.reduce(|a, b| a + b).expect("it has an axis")))
                .sum(-1);
        }
        (0..rank).rev().fold(input, |sums, axis| {
            let waves = Field::cis(
                -x.at(0, axis).take(0, column(&|it| it), Boundary::Zero)
                    * frequency(axis, arange(self.modes[axis])),
            );
            (sums * (0..axis).fold(waves, |it, _| it.insert_axis(1))).sum(-1)
        })
    }
}

pub struct Problem<F> {
    pub shape: Shape,
    pub coordinates: Array<F>,
    pub input: Array<Complex<F>>,
    pub output: RefCell<Array<Complex<F>>>,
    probes: Vec<(usize, C64)>,
}

impl<F: Float + Into<f64>> Problem<F> {
    pub fn new(stream: &Stream, shape: Shape) -> Result<Self> {
        let [_, output] = shape.arrays();
        let data = Job::new(move |seed: Expr<u64>| {
            let part = |salt: u64| {
                (uniform::<f32>(seed + salt, shape.arrays()[0].clone()) - 0.5).cast::<F>()
            };
            (shape.coordinates(seed).cast::<F>(), Field::complex(part(1), part(2)))
        });
        let ((coordinates, input), row) =
            (data.call(stream, fastrand::u64(..))?, output[1..].iter().product());
        let indices = Vec::from_iter(sample_indices(row).take(PROBES));
        let places = Vec::from_iter(indices.iter().map(|it| (shape.batch - 1) * row + it));
        let direct = Job::new(move |x: Expr<F>, input: Field<F>| {
            shape.sums(&indices, x.cast(), input.cast())
        });
        let probes = places
            .into_iter()
            .zip(stream.download(&direct.call(stream, (&coordinates, &input))?)?)
            .collect();
        Ok(Self {
            shape,
            coordinates,
            input,
            output: Array::zeros(stream, &output)?.into(),
            probes,
        })
    }

    /// The relative error of what `work` writes to the output.
    pub fn error_of(&self, stream: &Stream, work: impl FnOnce() -> Result) -> Result<f64> {
        stream.fill(&mut *self.output.borrow_mut(), cuguard::bytemuck::Zeroable::zeroed())?;
        work()?;
        let (output, mut sums) = (self.output.borrow(), [0.0; 2]);
        for &(index, expected) in &self.probes {
            let found = stream.download(output.as_slice().slice(index..=index)?)?[0];
            sums = [
                sums[0] + (C64::new(found.re.into(), found.im.into()) - expected).norm_sqr(),
                sums[1] + expected.norm_sqr(),
            ];
        }
        Ok((sums[0] / sums[1]).sqrt())
    }
}
