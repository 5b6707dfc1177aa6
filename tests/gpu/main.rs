//! The integration suite. It runs on a GPU where there is one, else on the simulator, with each
//! test in a process of its own. See `docs/testing.md`.

#[macro_use]
mod support;

mod arrays;
mod cache;
mod callbacks;
mod codegen;
mod compile;
mod contexts;
mod convolution;
mod diagnostics;
mod distributed;
mod expr;
mod faults;
mod fft;
mod fft_sweep;
mod filter;
mod fusion;
mod futures;
mod fuzz;
mod gradients;
mod graphs;
mod growth;
mod interop;
mod interpreter;
mod jobs;
mod large;
mod launch;
mod loading;
mod memory;
mod memory_kinds;
mod model;
mod native;
mod new_lengths;
mod nufft;
mod ordering;
mod recursive;
mod releases;
mod scarce_memory;
mod signal;
mod soak;
mod stalls;
mod tensor_libraries;
mod tensors;
mod uploads;
mod views;

fn main() {
    support::harness::run(&[
        // These take longest, so they start first.
        large::TESTS,
        model::TESTS,
        native::TESTS,
        fft_sweep::TESTS,
        filter::TESTS,
        convolution::TESTS,
        jobs::TESTS,
        gradients::TESTS,
        recursive::TESTS,
        nufft::TESTS,
        expr::TESTS,
        signal::TESTS,
        new_lengths::TESTS,
        distributed::TESTS,
        arrays::TESTS,
        cache::TESTS,
        callbacks::TESTS,
        codegen::TESTS,
        compile::TESTS,
        contexts::TESTS,
        diagnostics::TESTS,
        faults::TESTS,
        fft::TESTS,
        fusion::TESTS,
        futures::TESTS,
        fuzz::TESTS,
        graphs::TESTS,
        growth::TESTS,
        interop::TESTS,
        interpreter::TESTS,
        launch::TESTS,
        loading::TESTS,
        memory::TESTS,
        memory_kinds::TESTS,
        ordering::TESTS,
        releases::TESTS,
        scarce_memory::TESTS,
        soak::TESTS,
        stalls::TESTS,
        tensor_libraries::TESTS,
        tensors::TESTS,
        uploads::TESTS,
        views::TESTS,
    ]);
}
