//! Instructions give known results, which checks the interpreter where there is no GPU to compare with.

use super::reports::kernel;
use crate::support::*;
use cuguard::*;

fn for_target(target: &str, body: &str) -> String {
    kernel(body).replace("sm_61", target)
}

/// What the threads of a launch leave in `words`.
fn after(body: &str, [blocks, threads]: [usize; 2], words: &[u64]) -> Result<Vec<u64>> {
    let stream = Context::primary(0)?.new_stream()?;
    let function = stream.context().load_ptx(&for_target("sm_60", body))?.function("probe")?;
    let (config, mut words) =
        (LaunchConfig::new([blocks, 1, 1], [threads, 1, 1]), stream.upload(words)?);
    // SAFETY: each body stays within the words that it is given.
    unsafe { function.launch(&stream, config, (&mut words,)) }?;
    stream.download(&words)
}

pub fn guarded_reductions_add_in_each_type() -> Outcome {
    for (ty, step, sum) in [
        ("u32", "0x80000001", 222),
        ("u64", "0x80000001", 222 * 0x8000_0001),
        ("f32", "0f3F000000", 111f32.to_bits().into()),
        ("f64", "0d3FE0000000000000", 111f64.to_bits()),
    ] {
        // In each of 3 blocks, 64 threads add once and 10 of them again.
        let add = format!("red.global.add.{ty} [%data], {step};");
        let body = format!("{add} setp.lt.u32 %p, %t, 10; @%p {add}");
        assert_eq!(after(&body, [3, 64], &[0])?, [sum], "{ty}");
    }
    Ok(())
}

pub fn narrow_pairs_and_wide_arithmetic_are_right() -> Outcome {
    let swap = |ty: &str| {
        format!(
            ".reg .b16 %h<2>; ld.global.v2.{ty} {{%h0, %h1}}, [%data+4]; \
             st.global.v2.{ty} [%data], {{%h1, %h0}};"
        )
    };
    let wide = |name: &str| {
        format!(
            ".reg .b64 %y; ld.global.v2.u64 {{%x, %y}}, [%data]; {name}.s64 %x, %x, %y; \
             st.global.u64 [%data], %x;"
        )
    };
    let high =
        "ld.global.v2.u32 {%v, %a}, [%data]; mul.hi.u32 %v, %v, %a; st.global.u32 [%data], %v;";
    let (bytes, negative) = (0x8899_aabb_ccdd_eeff, -0x1234_5678_9abc_def1_i64);
    for (body, first, expected) in [
        (swap("u8"), bytes, 0x8899_aabb_ccdd_bbaa),
        (swap("u16"), bytes, 0x8899_aabb_aabb_8899),
        (high.into(), bytes, bytes >> 32 << 32 | (0x8899_aabb * 0xccdd_eeff_u64) >> 32),
        (wide("div"), negative as u64, (negative / 0x1_0000_0007) as u64),
        (wide("rem"), negative as u64, (negative % 0x1_0000_0007) as u64),
    ] {
        assert_eq!(after(&body, [1, 1], &[first, 0x1_0000_0007])?[0], expected, "{body}");
    }
    Ok(())
}

pub fn adding_doubles_atomically_needs_sm_60() -> Outcome {
    let context = Context::primary(0)?;
    for line in ["red.global.add.f64 [%data], %x;", "atom.global.add.f64 %x, [%data], %x;"] {
        context.load_ptx(&for_target("sm_60", line))?;
        let words = ["requires .target sm_60 or higher", "line 2", line];
        refused(context.load_ptx(&for_target("sm_50", line)), ErrorKind::Build, &words);
    }
    let older = "red.global.add.f32 [%data], %v; red.global.add.u64 [%data], %x;";
    context.load_ptx(&for_target("sm_50", older))?;
    Ok(())
}
