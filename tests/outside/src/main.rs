//! Compares the two sums on a GPU.

fn main() -> cuguard::Result<()> {
    let (stream, particles) = (cuguard::Context::primary(0)?.new_stream()?, ewald::particles());
    let by_mesh = ewald::energy_by_mesh(&stream, &particles, ewald::SPREAD)?;
    let direct = ewald::energy_directly(&particles);
    println!("by the mesh {by_mesh:.9}, directly {direct:.9}");
    assert!((by_mesh / direct - 1.0).abs() < 1e-5);
    Ok(())
}
