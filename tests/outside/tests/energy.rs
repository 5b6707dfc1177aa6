mod common;

#[test]
fn the_mesh_gives_ewalds_sum() -> cuguard::Result<()> {
    let ((context, simulator), particles) = (common::simulated_gpu()?, ewald::particles());
    let by_mesh = ewald::energy_by_mesh(&context.new_stream()?, &particles, ewald::SPREAD)?;
    let direct = ewald::energy_directly(&particles);
    assert!((by_mesh / direct - 1.0).abs() < 1e-5, "{by_mesh} against {direct}");
    assert_eq!(simulator.take_violations(), [""; 0]);
    Ok(())
}
