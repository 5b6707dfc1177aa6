//! The kernels of a formula. Equal formulas share them, and so do many that differ only in their constants.

use super::formula::{Formula, Node};
use crate::codegen::{Kernel, Ptx};
use crate::driver::{Context, PerContext};
use crate::error::Result;
use crate::exec::RawFunction;
use crate::kernels::{Families, Instance, Lookup, Numbers, Opener, Ready, Template};
use crate::shape::{Format, Primitive};
use std::hash::Hash;
use std::sync::Arc;

static FAMILIES: Families<()> = Families::new();

/// Whether the compiler may rewrite arithmetic with this constant, which could then round otherwise than with a
/// parameter.
fn may_fold(primitive: Primitive, bits: u64) -> bool {
    let value = match primitive {
        Primitive::Bool => return true,
        Primitive::Float(Format::F64) => f64::from_bits(bits),
        Primitive::Float(_) => f32::from_bits(bits as u32).into(),
        _ => return false,
    };
    [0.0, 1.0, 2.0].contains(&value.abs())
}

impl Template for Formula {
    fn opened(&self, opener: &mut Opener) -> Self {
        let mut opened = self.clone();
        for node in opened.nodes.iter_mut().flatten() {
            if let Node::Constant(primitive, bits) = *node
                && !may_fold(primitive, bits)
                && let Some(parameter) = opener.open(bits)
            {
                *node = Node::Parameter(primitive, parameter.word);
            }
        }
        opened
    }
}

/// Looks for a kernel of this name, for whose parameters there is this much `room`.
pub(super) fn find(
    context: &Context,
    (formula, variant, kind): (&Formula, impl Hash, impl Hash),
    (name, room): (&str, usize),
) -> Result<Lookup<Formula, ()>> {
    FAMILIES.find(context, (formula, (name, variant, kind)), room)
}

/// `write` may depend only on the formula that it gets, and on the variant and the kind that were looked for.
pub(super) fn compile(
    context: &Context,
    lookup: Lookup<Formula, ()>,
    name: String,
    write: impl FnOnce(Kernel, &Formula),
) -> Result<Ready<()>> {
    lookup.compile(context, |formula, parameters| {
        let write = |k: Kernel| {
            k.reserve_parameters(parameters);
            write(k, formula)
        };
        (Ptx::emit(name, write), ())
    })
}

/// The variants of one formula's kernel that each context has used.
pub(super) struct FormulaKernels<V>(PerContext<Instance<()>, V>);

impl<V: Clone + PartialEq + Send + Sync + 'static> FormulaKernels<V> {
    pub const fn new() -> Self {
        Self(PerContext::new())
    }

    /// What [`find`] and [`compile`] give, loaded, and the start of its numbers.
    #[inline(always)]
    pub fn get(
        &self,
        context: &Context,
        wanted: (&Formula, &V, impl Hash),
        room: usize,
        (name, write): (impl FnOnce() -> String, impl FnOnce(Kernel, &Formula)),
    ) -> Result<(Arc<RawFunction>, Numbers)>
    where
        V: Hash,
    {
        let instance = self.0.get_for(context, wanted.1, || {
            let name = name();
            let lookup = find(context, wanted, (&name, room))?;
            compile(context, lookup, name, write)?.load(context, |_| Ok(())).map(Arc::new)
        })?;
        Ok((instance.kernel.clone(), Numbers::starting_with(&instance.words)))
    }
}
