//! Decides whether cuFFT can be trusted to call the user's functions itself.

use super::transform::transform_job;
use crate::driver::Context;
use crate::engine::hook::{Hook, PROBE_GAIN};
use crate::engine::job_cache::JobCache;
use crate::engine::lengths::prime_factors;
use crate::engine::options::Form;
use crate::engine::prepared::hardware_of;
use crate::engine::recipe::{FULLY_ALIGNED, Method, Transform};
use crate::error::Result;
use crate::graph::Hooks;
use crate::job::{Choice, Chooser, Policy, Resources, Trial};
use crate::shape::Format;

/// Whether cuFFT before CUDA 13.4 is known to get the user's callbacks wrong.
fn has_faulty_hook(transform: &Transform) -> bool {
    let layout = &transform.layout;
    let Some(axis) = layout.halved_axis() else { return false };
    let on_real_side = transform.user_hooks().any(|hook| !hook.complex);
    let (len, shortest) =
        (layout.shape[axis], if layout.format == Format::F64 { 4096 } else { 8192 });
    on_real_side && len % 2 == 0 && len >= shortest && prime_factors(len, 126).1 > 1
}

/// Inside cuFFT if that may work, and else in kernels of their own.
pub(super) fn choice_for_hooks(context: &Context, transform: &Transform) -> Choice {
    let bare = Method { careful: false, ..Method::new(Form::Unfused, hardware_of(context)) };
    let may_inline = transform.layout.spectrum.len > 0 && !has_faulty_hook(transform);
    let inlined = may_inline.then_some(Method { inlines_hooks: true, ..bare });
    Choice::new(inlined.into_iter().chain([bare]), Policy::Requested)
}

/// Some versions of cuFFT skip callbacks or get them wrong. The user's functions have effects, so
/// ones that only multiply are tried in their places.
pub(super) fn try_hooks(
    (context, cache): (&Context, &JobCache),
    transform: &Transform,
    method: Method,
) -> Result<()> {
    let Transform { layout, direction, hooks, .. } = transform;
    let probe = |hook| (Hook::of(hook), cache.callback(hook).probe(hook));
    let probes = Vec::from_iter(transform.user_hooks().map(probe));
    let resources = &Resources { cache: JobCache::new(&probes), ..Resources::default() };
    let load = |ends, method| {
        let (signature, source) = &transform_job(layout, *direction, ends);
        let operands = signature.layout(FULLY_ALIGNED, signature.consumes_input);
        let chooser = Chooser { context, source, traced: source.traced(&operands)?, resources };
        let executable = chooser.outline(method, None)?.load(context, resources);
        executable.map(|it| (it, operands, source.types.clone()))
    };
    let (probed, operands, types) = load((1.0, *hooks), method)?;
    let gain = PROBE_GAIN.powi(probes.len() as i32);
    let (plain, ..) = load((gain, Hooks::default()), Method { inlines_hooks: false, ..method })?;
    let mut trial = Trial::new(context, &operands, &types)?;
    trial.mending = transform.is_real_inverse().then(|| layout.hermitian_planes(&layout.spectrum));
    trial.verify(&probed, &plain)
}
