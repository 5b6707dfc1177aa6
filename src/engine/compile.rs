//! Compiles a job's slow kernels side by side. The calling thread then loads them.

use super::native::{Needs, Pass};
use super::recipe::{Action, Recipe};
use crate::driver::Context;
use crate::error::{Result, error};
use crate::exec::{Function, LaunchConfig};
use crate::kernels::{Families, Instance, Launch, Lookup, Numbers, Ready};
use std::panic::resume_unwind;
use std::thread;

/// The most numbers that a pass's kernel takes as parameters. That leaves room for its addresses.
const MOST_PARAMETERS: usize = 128;
const COMPILED_AT_ONCE: usize = 16;

static PASSES: Families<Needs> = Families::new();

pub(crate) type CompiledPass = Ready<Needs>;

/// Compiles some kernels, with a thread for each that is missing, and gives them in order.
fn side_by_side<T: Send, N: Send, W: Send>(
    all: impl Iterator<Item = Result<(Lookup<T, N>, W)>>,
    work: impl Fn((Lookup<T, N>, W)) -> Result<Ready<N>> + Sync,
) -> Result<Vec<Ready<N>>> {
    let (mut all, mut results, work) = (all.peekable(), Vec::new(), &work);
    while all.peek().is_some() {
        thread::scope(|scope| {
            let mut pending: Vec<Box<dyn FnOnce() -> Result<Ready<N>>>> = Vec::new();
            for one in all.by_ref().take(COMPILED_AT_ONCE) {
                let one = one?;
                pending.push(if matches!(one.0, Lookup::Missing { .. }) {
                    let thread = thread::Builder::new().spawn_scoped(scope, move || work(one));
                    let thread = thread.map_err(|cause| {
                        error!(Other, "cannot start a thread to compile on: {cause}")
                    })?;
                    Box::new(move || thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                } else {
                    Box::new(move || work(one))
                });
            }
            pending.into_iter().try_for_each(|finish| finish().map(|it| results.push(it)))
        })?;
    }
    Ok(results)
}

/// Compiles the recipes' passes, for buffers of the alignment beside each.
pub(crate) fn compile_passes<'a>(
    context: &Context,
    recipes: impl IntoIterator<Item = (&'a Recipe, usize)>,
) -> Result<Vec<CompiledPass>> {
    let passes = recipes
        .into_iter()
        .flat_map(|(it, alignment)| it.passes().map(move |pass| (pass, alignment)));
    let found = passes
        .map(|it @ (_, alignment)| Ok((PASSES.find(context, it, MOST_PARAMETERS)?, alignment)));
    let compile = |(lookup, alignment): (Lookup<Pass, Needs>, usize)| {
        lookup.compile(context, |template, parameters| template.emit(parameters, alignment))
    };
    side_by_side(found, compile)
}

/// Loads the kernels of the recipes' maps if there are many. Each is then found for as long as the result is kept.
pub(crate) fn load_many_maps<'a>(
    context: &Context,
    recipes: impl Iterator<Item = &'a Recipe>,
) -> Result<Vec<Instance<()>>> {
    let maps =
        Vec::from_iter(recipes.flat_map(|it| &it.steps).filter_map(|step| match &step.action {
            Action::Map(mapping, binding)
                if binding.count() > 0 && mapping.check(binding).is_ok() =>
            {
                Some((mapping, binding))
            }
            _ => None,
        }));
    let mut loaded = Vec::new();
    // Later maps may be served by the kernels of earlier ones.
    for some in maps.chunks_exact(COMPILED_AT_ONCE) {
        let found =
            some.iter().map(|&it @ (mapping, binding)| Ok((mapping.find(context, binding)?, it)));
        for compiled in side_by_side(found, |(lookup, (mapping, binding))| {
            mapping.compile(context, lookup, binding)
        })? {
            loaded.push(compiled.load(context, |_| Ok(()))?);
        }
    }
    Ok(loaded)
}

/// What the pass needs, and a launch for each of these numbers of lines.
pub(super) fn load_pass(
    context: &Context,
    (compiled, pass): (CompiledPass, &Pass),
    line_counts: impl Iterator<Item = usize>,
) -> Result<(Needs, Vec<Launch>)> {
    let allow = |it: &Instance<Needs>| {
        Function::new(context, it.kernel.clone()).allow_shared_memory(it.needs.shared_bytes)
    };
    let Instance { kernel, needs, words } = compiled.load(context, allow)?;
    let launch = |lines: usize| {
        let ([blocks, threads], mut numbers) =
            (pass.geometry(lines), Numbers::starting_with(&words));
        numbers.push([lines]);
        let config = LaunchConfig::new([blocks, 1, 1], [threads, 1, 1]);
        Launch::new(kernel.clone(), config.shared_memory(needs.shared_bytes), numbers)
    };
    let launches = line_counts.map(launch).collect();
    Ok((needs, launches))
}
