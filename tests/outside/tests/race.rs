mod common;

use cuguard::{LaunchConfig, Program};

static KERNELS: Program =
    Program::from_source(r#"extern "C" __global__ void set(int* at) { *at = 1; }"#);

#[test]
fn a_write_that_the_crate_is_not_told_of_is_caught() -> cuguard::Result<()> {
    let (context, simulator) = common::simulated_gpu()?;
    let (ours, other) = (context.new_stream()?, context.new_stream()?);
    let data = ours.zeros::<i32>(1)?;
    // SAFETY: not safe, on purpose: a bare address is not ordered with the buffer's other uses.
    unsafe { KERNELS.launch("set", &other, LaunchConfig::new([1; 3], [1; 3]), (data.as_raw(),)) }?;
    ours.download(&data)?;
    assert!(simulator.take_violations().iter().any(|it| it.contains("race")));
    Ok(())
}
