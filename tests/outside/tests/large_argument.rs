//! A launch is generic, so it is compiled with its user's profile, which here does not optimise.

mod common;

use cuguard::{ByValue, LaunchConfig, Result, Source};

const LAST_WORD: &str = "
    struct Table { unsigned words[8000]; };
    extern \"C\" __global__ void last_word(unsigned* out, int, int, int, int, int, int, Table table) {
        *out = table.words[7999];
    }";

fn pass_a_table() -> Result<Vec<u32>> {
    let (context, _) = common::simulated_gpu()?;
    let code = Source::new("last_word.cu", LAST_WORD).compile_for(context.device())?;
    let (last_word, stream) = (context.load(&code)?.function("last_word")?, context.new_stream()?);
    let mut out = stream.zeros::<u32>(1)?;
    let arguments = (&mut out, 1, 2, 3, 4, 5, 6, ByValue([7u32; 8000]));
    // SAFETY: one thread writes one word.
    unsafe { last_word.launch(&stream, LaunchConfig::new([1; 3], [1; 3]), arguments) }?;
    stream.download(&out)
}

#[test]
fn the_largest_arguments_fit_the_stack_of_a_main_thread_on_windows() -> Result<()> {
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(pass_a_table).unwrap();
    assert_eq!(thread.join().unwrap()?, [7]);
    Ok(())
}
