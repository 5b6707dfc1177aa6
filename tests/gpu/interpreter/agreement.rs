//! Compares the interpreter with a GPU.

use super::forms::{self, Accuracy, Form};
use super::programs::{Case, DYNAMIC_SHARED, MIXING};
use super::values::{is_nan, number, show};
use crate::support::*;
use cuguard::bytemuck::cast_slice_mut;
use cuguard::*;
use fastrand::Rng;
use std::ops::RangeInclusive;

const FORMS_PER_KERNEL: usize = 64;
const SCRATCH_WORDS: usize = 4;

fn interpreted(case: &Case) -> Vec<u64> {
    let mut inputs = case.inputs.clone();
    let [mut outputs, mut scratch] =
        [case.output_rows, SCRATCH_WORDS].map(|rows| vec![0u64; rows * case.threads()]);
    let mut buffers = [&mut inputs, &mut outputs, &mut scratch].map(|words| cast_slice_mut(words));
    cuguard_sim::interpret(&case.ptx, case.grid, case.block, DYNAMIC_SHARED, &mut buffers).unwrap();
    outputs
}

fn on_device(stream: &Stream, case: &Case) -> Result<Vec<u64>> {
    run(stream, case, &stream.context().load_ptx(&case.ptx)?)
}

/// The optimiser of ptxas 12.4 and 13.0 gets a few of the random kernels wrong. For one, it drops a
/// loop's exit whose predicate an outer branch has tested, though the loop changes that predicate.
fn unoptimised_on_device(stream: &Stream, case: &Case) -> Result<Vec<u64>> {
    let linker = Linker::new(Arch::of(stream.context().device())?).option("-O0");
    run(stream, case, &stream.context().load(&linker.ptx(&case.ptx).link()?)?)
}

fn run(stream: &Stream, case: &Case, module: &Module) -> Result<Vec<u64>> {
    let (inputs, function) = (stream.upload(&case.inputs)?, module.function("k")?);
    let mut outputs = stream.zeros::<u64>(case.output_rows * case.threads())?;
    let mut scratch = stream.zeros::<u64>(SCRATCH_WORDS * case.threads())?;
    let [grid, block] = [case.grid, case.block].map(|shape| shape.map(|len| len as usize));
    let config = LaunchConfig::new(grid, block).shared_memory(DYNAMIC_SHARED);
    // SAFETY: the interpreter has run the same launch, and checked each access.
    unsafe { function.launch(stream, config, (&inputs, &mut outputs, &mut scratch)) }?;
    stream.download(&outputs)
}

fn agree(form: &Form, gpu: u64, ours: u64) -> bool {
    let ty = form.types[0];
    if gpu == ours || (is_nan(ty, gpu) && is_nan(ty, ours)) {
        return true;
    }
    match form.accuracy {
        Accuracy::Exact => false,
        Accuracy::Flushed => {
            gpu ^ ours == f32::MIN_POSITIVE.to_bits().into()
                && gpu.min(ours) as u32 & i32::MAX as u32 == 0
        }
        Accuracy::Approximate { relative, absolute, .. } => {
            // Near the largest number, the error may be what makes one of them infinite.
            let most = if ty == "f32" { f32::MAX.into() } else { f64::MAX };
            let [gpu, ours] = [gpu, ours].map(|value| number(ty, value).clamp(-most, most));
            (gpu - ours).abs() <= relative.exp2() * ours.abs() + absolute.exp2()
        }
    }
}

/// Adds a paragraph for each form that differs, and returns the others.
fn compare_forms<'a>(
    forms: &'a [Form],
    case: &Case,
    [gpu, ours]: [&[u64]; 2],
    report: &mut Vec<String>,
) -> Vec<&'a Form> {
    let threads = case.threads();
    let (mut rows, mut agreed) = (case.inputs.chunks(threads), Vec::new());
    for ((form, gpu), ours) in forms.iter().zip(gpu.chunks(threads)).zip(ours.chunks(threads)) {
        let inputs: Vec<_> = form.types[1..].iter().zip(&mut rows).collect();
        let wrong: Vec<_> =
            (0..threads).filter(|&thread| !agree(form, gpu[thread], ours[thread])).collect();
        if wrong.is_empty() {
            agreed.push(form);
            continue;
        }
        report.push(format!("{} differs in {} of {threads}", form.text, wrong.len()));
        for &thread in wrong.iter().take(3) {
            let operands: Vec<_> = inputs.iter().map(|(ty, row)| show(ty, row[thread])).collect();
            let [gpu, ours] = [gpu, ours].map(|row| show(form.types[0], row[thread]));
            report.push(format!("  {}: GPU {gpu}, interpreter {ours}", operands.join(", ")));
        }
    }
    agreed
}

fn difference(stream: &Stream, case: &Case) -> Option<String> {
    let (ours, gpu) = (interpreted(case), unoptimised_on_device(stream, case).unwrap());
    let at = (0..gpu.len()).find(|&at| gpu[at] != ours[at])?;
    let (row, thread) = (at / case.threads(), at % case.threads());
    Some(format!(
        "differs in row {row}, thread {thread}: GPU {:#x}, interpreter {:#x}",
        gpu[at], ours[at]
    ))
}

/// Finds the first result of a random kernel that differs, by leaving the others out of its digest.
fn first_cause(stream: &Stream, case: &Case) -> String {
    let pieces: Vec<_> = case.ptx.split(MIXING).collect();
    let difference_in = |kept: RangeInclusive<usize>| {
        let mixed = |(at, piece)| [piece, if kept.contains(&at) { MIXING } else { "" }];
        let ptx = pieces.iter().copied().enumerate().flat_map(mixed).collect();
        difference(stream, &Case { ptx, ..case.clone() })
    };
    let results = Vec::from_iter(0..pieces.len() - 2);
    let first = results.partition_point(|&last| difference_in(0..=last).is_none());
    format!("result {first} alone: {:?}, after {}", difference_in(first..=first), pieces[first])
}

pub fn seeded_kernels_give_the_same_bits_as_the_gpu() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let capability = stream.context().device().compute_capability()?;
    let arch = (10 * capability.major() + capability.minor()).min(90);
    let (forms, mut rng, mut report, mut agreed) =
        (forms::all(arch), Rng::with_seed(1), Vec::new(), Vec::new());
    for forms in forms.chunks(FORMS_PER_KERNEL) {
        let case = Case::of_forms(&mut rng, arch, forms, effort(2, 16));
        let (ours, gpu) = (interpreted(&case), on_device(&stream, &case)?);
        agreed.extend(compare_forms(forms, &case, [&gpu, &ours], &mut report));
    }
    // With only the forms that agree, a difference here has another cause.
    for seed in 0..effort(4, 40) {
        let case = Case::random(seed, arch, &agreed);
        if let Some(whole) = difference(&stream, &case) {
            report.push(format!("random kernel {seed} {whole}\n{}", first_cause(&stream, &case)));
        }
    }
    assert!(report.is_empty(), "\n{}", report.join("\n"));
    Ok(())
}

fn cases(arch: u32, random: u64) -> Vec<Case> {
    let (forms, mut rng) = (forms::all(arch), Rng::with_seed(1));
    let all: Vec<_> = forms.iter().collect();
    let of_forms =
        forms.chunks(FORMS_PER_KERNEL).map(|forms| Case::of_forms(&mut rng, arch, forms, 2));
    of_forms.chain((0..random).map(|seed| Case::random(seed, arch, &all))).collect()
}

pub fn seeded_kernels_run_without_a_report() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let stream = Context::primary(0)?.new_stream()?;
    for case in cases(90, 40) {
        let outputs = interpreted(&case);
        assert!(outputs.iter().any(|&word| word != outputs[0]));
        assert!(on_device(&stream, &case)? == outputs, "the driver's launch differs");
    }
    Ok(())
}

pub fn seeded_kernels_assemble() -> Outcome {
    for case in cases(90, 4) {
        Linker::new("sm_90".parse()?).ptx(&case.ptx).link()?;
    }
    Ok(())
}
