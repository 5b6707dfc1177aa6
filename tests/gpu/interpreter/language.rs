//! What NVRTC makes of ordinary CUDA C++ gives the answers that the host computes.

use crate::support::*;
use cuguard::*;
use std::f64::consts::PI;

type Reference = fn(f64) -> f64;

pub fn nvrtcs_mathematics_is_right() -> Outcome {
    // Sines of huge angles take a path with a call, a table, local memory and carries.
    let functions: [(&str, Reference); 12] = [
        ("sinpi(x)", |x| (PI * x).sin()),
        ("cospi(x)", |x| (PI * x).cos()),
        ("sin(x * T(0x1p70))", |x| (x * 2f64.powi(70)).sin()),
        ("tan(x / 4)", |x| (x / 4.0).tan()),
        ("exp(x)", f64::exp),
        ("log(fabs(x))", |x| x.abs().ln()),
        ("pow(fabs(x), T(2.5))", |x| x.abs().powf(2.5)),
        ("atan2(x, T(-2))", |x| x.atan2(-2.0)),
        ("tanh(x)", f64::tanh),
        ("cbrt(x) + rsqrt(fabs(x))", |x| x.cbrt() + x.abs().sqrt().recip()),
        ("hypot(x, T(3))", |x| x.hypot(3.0)),
        ("round(x) + fmod(x, T(0.75))", |x| x.round() + x % 0.75),
    ];
    let inputs: Vec<f64> = (0..256).map(|i| f64::from(2 * i - 255) / 64.0).collect();
    let stream = Context::primary(0)?.new_stream()?;
    for (ty, tolerance) in [("float", 1e-6), ("double", 4e-15)] {
        let body: String =
            functions.iter().map(|(call, _)| format!("*out = {call}; out += 256;")).collect();
        let text = format!(
            "typedef {ty} T; extern \"C\" __global__ void k(double* out, const double* in) {{\n\
             const T x = in[threadIdx.x]; out += threadIdx.x; {body} }}"
        );
        let mut out = stream.zeros::<f64>(256 * functions.len())?;
        let (config, args) =
            (LaunchConfig::new([1; 3], [256, 1, 1]), (&mut out, &stream.upload(&inputs)?));
        // SAFETY: each thread reads one input, and writes one output for each function.
        unsafe { Program::new(Source::new("maths.cu", text)).launch("k", &stream, config, args) }?;
        for ((call, reference), row) in functions.iter().zip(stream.download(&out)?.chunks(256)) {
            for (&x, &actual) in inputs.iter().zip(row) {
                let expected = reference(x);
                let is_close = (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
                assert!(is_close, "{call} in {ty} at {x} is {actual}, not {expected}");
            }
        }
    }
    Ok(())
}

pub fn calls_variables_and_generic_addresses_work() -> Outcome {
    const TEXT: &str = r#"
        struct Pair { int sum; short last; };
        struct Table { int entries[8]; };
        __constant__ int primes[4] = {2, 3, 5, 7};
        __device__ int tickets = 100;
        __device__ __noinline__ Pair total(const int* values, int count) {
            Pair pair = {0, -1};
            for (int i = 0; i < count; i++) pair.sum += values[i], pair.last = values[i];
            return pair;
        }
        extern "C" __global__ void k(int* out, const int* in, Table table) {
            __shared__ int staged[40];
            const int t = threadIdx.x;
            int own[4];
            for (int i = 0; i < 4; i++) own[(i + t) % 4] = t * i;
            staged[t] = table.entries[t % 8];
            __syncthreads();
            const int* choices[4] = {own, staged + t / 2, in + t, primes};
            const Pair pair = total(choices[t % 4], t % 5);
            out[blockIdx.x * 41 + t] = pair.sum * 1000 + pair.last;
            if (t == 0) atomicMax(out + 40, atomicAdd(&tickets, 1));
        }"#;
    let (stream, table) = (Context::primary(0)?.new_stream()?, [9, -8, 7, -6, 5, -4, 3, -2]);
    let (input, mut out) = (
        stream.upload(&(0..44).map(|i| 3 * i).collect::<Vec<i32>>())?,
        stream.zeros::<i32>(3 * 41)?,
    );
    let (config, args) =
        (LaunchConfig::new([3, 1, 1], [40, 1, 1]), (&mut out, &input, ByValue(table)));
    let program = Program::new(Source::new("calls.cu", TEXT).option("-lineinfo"));
    // SAFETY: each block has 41 outputs, and no thread reads past input 43.
    unsafe { program.launch("k", &stream, config, args) }?;
    let expected = |t: i32| {
        let value = |i: i32| {
            [t * i, table[(t / 2 + i) as usize % 8], 3 * (t + i), [2, 3, 5, 7][i as usize]]
                [t as usize % 4]
        };
        (0..t % 5).map(value).sum::<i32>() * 1000 + (0..t % 5).next_back().map_or(-1, value)
    };
    for (block, row) in stream.download(&out)?.chunks(41).enumerate() {
        assert_eq!(row[..40], (0..40).map(expected).collect::<Vec<_>>());
        assert_eq!(row[40], if block == 0 { 102 } else { 0 });
    }
    Ok(())
}
