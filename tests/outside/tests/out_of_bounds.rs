//! A fault lasts as long as the process, so this test has a file to itself.

mod common;

#[test]
fn a_kernel_that_does_not_wrap_is_caught() -> cuguard::Result<()> {
    let (context, simulator) = common::simulated_gpu()?;
    let planted = ewald::SPREAD.replace("% side + side) % side", "% side)");
    let error =
        ewald::energy_by_mesh(&context.new_stream()?, &ewald::particles(), &planted).unwrap_err();
    assert_eq!(error.kind(), cuguard::ErrorKind::DeviceFault, "{error}");
    let report = simulator.fault().unwrap();
    assert!(report.contains("spread") && report.contains("thread"), "{report}");
    Ok(())
}
