//! The kernel that gives the planes of a spectrum the symmetry that a real signal's have.

use crate::codegen::{Floats, Kernel, Output, Ptx, PtxFloat, with_float};
use crate::driver::Context;
use crate::error::Result;
use crate::kernels::{Catalog, Divisor, Launch, Numbers, Variant, grid, padded_rank, tasks};
use crate::shape::Format;

static KERNELS: Catalog<HermitianKernel> = Catalog::new();

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MirrorAxis {
    pub len: usize,
    pub stride: usize,
    /// Whether index `i` pairs with `len - i`, and not with itself.
    pub mirrored: bool,
}

/// Replaces each complex element, in place, by its mean with the conjugate of its mirror image.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hermitian {
    pub format: Format,
    /// They reach no element twice.
    pub axes: Vec<MirrorAxis>,
}

#[derive(Clone, Copy, PartialEq)]
struct HermitianKernel {
    format: Format,
    rank: usize,
}

impl Hermitian {
    pub fn prepare(&self, context: &Context) -> Result<Launch> {
        let axes = self.axes.iter().filter(|axis| axis.len > 1);
        // Planes are small, so the fewest kernels matter more than the fewest instructions.
        let (rank, mut numbers) = (padded_rank(axes.clone().count().max(6)), Numbers::default());
        let count = axes.clone().map(|axis| axis.len).product();
        numbers.push([count]);
        let padding = [&MirrorAxis { len: 1, stride: 0, mirrored: false }];
        for axis in axes.chain(padding.into_iter().cycle()).take(rank) {
            <Divisor>::push(&mut numbers, axis.len);
            numbers.push([axis.stride, axis.mirrored.into()]);
        }
        let kernel = KERNELS.get(context, HermitianKernel { format: self.format, rank })?;
        Ok(Launch::new(kernel, grid(count, 1), numbers))
    }
}

impl Variant for HermitianKernel {
    fn emit(self) -> Ptx {
        let name = format!("cuguard_hermitian_{}", self.format.name());
        Ptx::emit(name, |k| with_float!(self.format, symmetrise(k, self)))
    }
}

fn symmetrise<F: PtxFloat>(k: Kernel, HermitianKernel { format, rank }: HermitianKernel) {
    let (data, count) = (Floats::<F, Output>::new(k.array(), format), k.parameter());
    let axis = |_| (Divisor::read(k), k.parameter::<u64>(), k.parameter::<u64>());
    let axes: Vec<_> = (0..rank).map(axis).collect();
    k.for_each(tasks(k, count), |mut rest| {
        let (mut here, mut mirror) = (k.constant(0), k.constant(0));
        for &(divisor, stride, mirrored) in &axes {
            let index = divisor.take(&mut rest);
            let opposite = (index * mirrored).equals(0).select(index, divisor.len - index);
            (here, mirror) = (index.mul_add(stride, here), opposite.mul_add(stride, mirror));
        }
        // The lower element of a pair writes both.
        k.when(!mirror.is_below(here), || {
            let places = [here, mirror].map(|offset| data.far_step(offset, 2));
            let [a, b] = places.map(|place| place.load_complex(k.always()).scaled(0.5));
            let mut mean = a + b.conj();
            mean.im = (!here.equals(mirror)).select(mean.im, F::of(0.0));
            places[1].store(&mean.conj().parts(), k.always());
            places[0].store(&mean.parts(), k.always());
        });
    });
}
