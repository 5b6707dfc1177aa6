//! The kernel that scales an array, and multiplies it by another.

use crate::codegen::{
    ComplexValue, Floats, Input, Kernel, Output, Ptx, PtxFloat, ReadOnly, Value, with_float,
};
use crate::driver::Context;
use crate::error::Result;
use crate::kernels::{Catalog, DimFields, Launch, THREADS, Variant, Walk};
use crate::shape::{Dims, Format};

static KERNELS: Catalog<MultiplyKernel> = Catalog::new();

/// `to = from * factor * scale`, whose addresses come in that order. `to` is `from` with the same
/// strides, or apart from it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Multiply {
    pub format: Format,
    /// Simplified.
    pub dims: Dims,
    pub complex: bool,
    /// Only complex data has one, and it is complex too.
    pub has_factor: bool,
    pub scale: f64,
    /// Whether the complex product is conjugated.
    pub conjugate: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct MultiplyKernel {
    format: Format,
    walk: Walk,
    /// Scalars in one access.
    lanes: usize,
    has_factor: bool,
}

impl Multiply {
    /// Picks the widest vectors that the walk and the addresses' `alignment` allow.
    pub fn prepare(&self, context: &Context, alignment: usize) -> Result<Launch> {
        let Self { format, has_factor, .. } = *self;
        let (scalar, element_lanes) = (format.bytes(false), 1 + usize::from(self.complex));

        // A vector of the data takes a vector of the factor, which a broadcast one may not have.
        let has_rows = !has_factor || self.dims.0.first().is_some_and(|row| row.factor == 1);
        let aligned =
            [4, 2].into_iter().filter(|lanes| has_rows && lanes * scalar <= alignment.min(16));
        let widest =
            { aligned }.find_map(|lanes| Some((self.dims.widened(lanes / element_lanes)?, lanes)));
        let (dims, lanes) = widest.unwrap_or_else(|| (self.dims.clone(), element_lanes));
        let uses = if has_factor { DimFields::Factor } else { DimFields::Strides };
        let (walk, config, mut numbers) = Walk::new(&dims, uses, lanes * scalar);
        numbers.push_float(self.scale);
        numbers.push_float(if self.conjugate { -self.scale } else { self.scale });
        let kernel = KERNELS.get(context, MultiplyKernel { format, walk, lanes, has_factor })?;
        Ok(Launch::new(kernel, config, numbers))
    }
}

impl Variant for MultiplyKernel {
    fn emit(self) -> Ptx {
        let name = format!("cuguard_multiply_{}", self.format.name());
        Ptx::emit(name, |k| with_float!(self.format, multiply(k, self)))
    }
}

fn multiply<'k, F: PtxFloat>(k: Kernel<'k>, variant: MultiplyKernel) {
    let MultiplyKernel { format, walk, lanes, has_factor } = variant;
    let to = Floats::<F, Output>::new(k.array(), format);
    let from = Floats::<F, Input>::new(k.array(), format);
    let factor = has_factor.then(|| Floats::<F, ReadOnly>::new(k.array(), format));
    if factor.is_some() {
        // With fewer registers, the compiler waits for the first loads before it starts the others.
        k.bound_launches(THREADS, 4);
    }
    let walker = walk.read(k);
    // For the even and the odd lanes.
    let scales = [(); 2].map(|()| k.parameter::<f64>().cast::<F>());
    walker.for_each(|places| {
        let loaded = places.iter().map(|at| {
            let by = factor.map(|it| it.far_step(at.factor, lanes).load(lanes, at.inside));
            (from.far_step(at.from, lanes).load(lanes, at.inside), by)
        });
        for (at, (data, by)) in places.iter().zip(loaded.collect::<Vec<_>>()) {
            let product = by.map_or_else(|| data.clone(), |by| products(&data, &by));
            let scaled =
                product.into_iter().zip(scales.into_iter().cycle()).map(|(x, scale)| x * scale);
            to.far_step(at.to, lanes).store(&Vec::from_iter(scaled), at.inside);
        }
    });
}

fn products<'k, F: PtxFloat>(data: &[Value<'k, F>], by: &[Value<'k, F>]) -> Vec<Value<'k, F>> {
    let [data, by] = [data, by].map(|parts| parts.chunks(2).map(ComplexValue::from_parts));
    data.zip(by).flat_map(|(x, by)| (x * by).parts()).collect()
}
