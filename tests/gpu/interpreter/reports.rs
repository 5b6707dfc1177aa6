//! Each mistake in a kernel is reported with its line, and the kernel without it passes.

use crate::support::*;
use cuguard::*;

/// A kernel whose body starts on line 2. `%own` is the thread's word of shared memory.
pub fn kernel(body: &str) -> String {
    format!(
        ".version 8.0 .target sm_61 .address_size 64 .extern .shared .align 16 .b8 s[]; \
         .visible .entry probe(.param .u64 data) {{ .reg .pred %p; .reg .b32 %t, %own, %a, %v; .reg .b64 %data, %x; \
         ld.param.u64 %data, [data]; mov.u32 %t, %tid.x; mov.u32 %a, s; mad.lo.u32 %own, %t, 4, %a;\n{body}\nret; }}"
    )
}

/// Runs three blocks of 64 threads. Each has a word of shared memory, and shares one of global memory.
fn run(body: &str) -> std::result::Result<(), String> {
    cuguard_sim::interpret(&kernel(body), [3, 1, 1], [64, 1, 1], 256, &mut [&mut [0; 256]])
}

#[track_caller]
fn reported(body: &str, words: &[&str]) {
    let report = run(body).expect_err(body);
    for word in words.iter().chain(&["`probe`"]) {
        assert!(report.contains(word), "{word:?} is missing from: {report}");
    }
}

const WRITE: &str = "st.shared.u32 [%own], %t;";
const BARRIER: &str = "bar.sync 0;";

/// Reads the word of the thread whose index differs in these bits.
fn read(bits: u32) -> String {
    format!("xor.b32 %a, %own, {}; ld.shared.u32 %v, [%a];", 4 * bits)
}

pub fn each_dropped_barrier_is_reported() -> Outcome {
    for partner in [1, 32, 63] {
        let lines = [
            WRITE,
            BARRIER,
            &read(partner),
            BARRIER,
            WRITE,
            BARRIER,
            "xor.b32 %a, %own, 4; st.shared.u8 [%a+3], %t;",
        ];
        run(&lines.join("\n"))?;
        for (dropped, words) in [
            (1, ["line 4", "its read from the write by", "line 2"]),
            (3, ["line 6", "its write from the read by", "line 4"]),
            (5, ["line 8", "its write from the write by", "line 6"]),
        ] {
            let mut lines = lines;
            lines[dropped] = "";
            reported(&lines.join("\n"), &words);
        }
    }
    // The writer's own read, first or last, must not hide the reads of others.
    for writer in [0, 31, 63] {
        let body = format!(
            "{WRITE} {BARRIER} ld.shared.u32 %v, [s]; setp.eq.u32 %p, %t, {writer}; @%p st.shared.u32 [s], 1;"
        );
        reported(
            &body,
            &["races on shared memory", &format!("thread [{writer}, 0, 0] of block [0, 0, 0]")],
        );
    }
    let alone_in_its_warp = format!(
        "{WRITE} {BARRIER} setp.eq.u32 %p, %t, 0; setp.eq.or.u32 %p, %t, 40, %p; \
         @%p ld.shared.u32 %v, [s]; {WRITE}"
    );
    reported(&alone_in_its_warp, &["its write from the read by thread [40, 0, 0]"]);
    reported("st.shared.u32 [s], %t;", &["its write from the write"]);
    Ok(())
}

pub fn a_warp_is_not_assumed_to_run_in_lockstep() -> Outcome {
    let whole = "bar.warp.sync -1;";
    let halves = "and.b32 %v, %t, 16; shl.b32 %v, 0xffff, %v; bar.warp.sync %v;";
    let evens = "and.b32 %v, %t, 1; shl.b32 %v, 0x55555555, %v; bar.warp.sync %v;";
    let trade =
        |between: &str, partner| format!("{WRITE} {between} {} {between} {WRITE}", read(partner));
    run(&trade(whole, 17))?;
    run(&trade(halves, 1))?;
    run(&trade(&format!("{halves} {evens}"), 17))?;
    for (between, partner) in
        [("", 1), (whole, 32), (halves, 16), ("shfl.sync.bfly.b32 %v, %t, 1, 31, -1;", 1)]
    {
        reported(&trade(between, partner), &["its read from the write"]);
    }
    // A later read by the writer, after a barrier without the first reader, does not hide that one.
    let body = format!("{WRITE} {whole} {} {halves} ld.shared.u32 %v, [%own]; {WRITE}", read(16));
    reported(&body, &["its write from the read"]);
    reported("bar.warp.sync 0xffff;", &["thread [16, 0, 0]", "not in its own member mask"]);
    Ok(())
}

pub fn atomics_race_only_with_plain_accesses() -> Outcome {
    let (add, look) = ("red.shared.add.u32 [s], 1;", "ld.shared.u32 %v, [s];");
    run(&format!("{WRITE} {BARRIER} {add} {add} {BARRIER} {look}"))?;
    reported(&format!("{WRITE} {add}"), &["its atomic update from the write"]);
    reported(&format!("{WRITE} {BARRIER} {add} {look}"), &["its read from the atomic update"]);
    reported(&format!("{WRITE} {BARRIER} {look} {add}"), &["its atomic update from the read"]);
    Ok(())
}

pub fn unwritten_shared_memory_is_reported() -> Outcome {
    let words = ["line 3", "no thread has written"];
    reported(&format!("setp.ne.u32 %p, %t, 9; @%p {WRITE} {BARRIER}\n{}", read(1)), &words);
    reported("st.shared.u16 [%own], %t;\nld.shared.u32 %v, [%own];", &words);
    // What an earlier block left behind does not count.
    let body = kernel(&format!(
        "mov.u32 %v, %ctaid.x; setp.ne.u32 %p, %v, 99; @%p {WRITE} ld.shared.u32 %v, [%own];"
    ));
    let report =
        cuguard_sim::interpret(&body, [100, 1, 1], [64, 1, 1], 256, &mut [&mut []]).unwrap_err();
    assert!(
        report.contains("block [99, 0, 0] reads shared memory that no thread has written"),
        "{report}"
    );
    Ok(())
}

pub fn a_barrier_that_some_threads_miss_is_reported() -> Outcome {
    let (split, words) =
        ("setp.lt.u32 %p, %t, 40;", ["not all live threads reach", "line 3", "line 4"]);
    run(&format!("{split} @%p bra end; {WRITE} {BARRIER} end:"))?;
    run(&format!("{split} @%p bra late; join: {BARRIER} ret; late: {WRITE} bra join;"))?;
    run(&format!(
        "mov.u32 %v, %ctaid.x; setp.eq.u32 %p, %v, 1; @%p bra other; {BARRIER} ret; other: {BARRIER}"
    ))?;
    reported(
        &format!("{split} @%p bra past;\n{BARRIER}\npast: {WRITE}"),
        &[words[0], words[1], "exits"],
    );
    reported(&format!("{split} @%p bra other;\n{BARRIER} ret;\nother: {BARRIER}"), &words);
    reported(&format!("{split} @%p bra other;\nbar.warp.sync -1; ret;\nother: {BARRIER}"), &words);
    Ok(())
}

pub fn stray_and_misaligned_accesses_are_reported() -> Outcome {
    let global = "mad.wide.u32 %x, %t, 4, %data;\n";
    let local = ".local .align 8 .b8 frame[16]; mov.u64 %x, frame;\n";
    run(&format!("{global} st.global.u32 [%x], %t; {local} st.local.u32 [%x+12], %t;"))?;
    for (setup, access, words) in [
        (global, "st.global.u32 [%x+4], %t;", ["thread [63, 0, 0]", "out of bounds"]),
        (global, "ld.global.u32 %v, [%x+-4];", ["thread [0, 0, 0]", "out of bounds"]),
        (global, "ld.global.v2.u32 {%v, %a}, [%x];", ["thread [1, 0, 0]", "misaligned"]),
        ("\n", "st.shared.u32 [%own+4], %t;", ["thread [63, 0, 0]", "256 bytes of shared memory"]),
        ("\n", "st.shared.u32 [%own+-4], %t;", ["thread [0, 0, 0]", "256 bytes of shared memory"]),
        ("\n", "st.shared.u16 [%own+1], %t;", ["writes 2 bytes", "misaligned"]),
        (local, "st.local.u32 [%x+16], %t;", ["writes 4 bytes", "16 bytes of local memory"]),
        (local, "cvta.local.u64 %x, %x; ld.u64 %x, [%x+16];", ["reads 8 bytes", "local memory"]),
        ("\n", "ld.param.u32 %v, [data+8];", ["out of bounds", "8 bytes of parameters"]),
    ] {
        reported(&format!("{setup}{access}"), &[words[0], words[1], "line 3", access]);
    }
    reported("setp.eq.u32 %p, %t, 5; @%p trap;", &["thread [5, 0, 0]", "traps"]);
    Ok(())
}

pub fn what_cannot_run_is_refused_at_load() -> Outcome {
    let context = Context::primary(0)?;
    for (line, why) in [
        ("redux.sync.add.u32 %v, %t, -1;", "lacks the instruction `redux.sync.add.u32`"),
        ("add.fast.u32 %v, %t, 1;", "lacks the instruction `add.fast.u32`"),
        ("mov.u32 %v, %envreg1;", "`%envreg1` is not declared"),
        ("add.u64 %x, %t, 1;", "`%t` has 32 bits"),
        ("add.f32 %v, %v, 1;", "expected a float"),
        ("bra nowhere;", "no label `nowhere`"),
        ("call vprintf, (%x, %x);", "unresolved function `vprintf`"),
    ] {
        // It is found although no thread would reach it.
        refused(
            context.load_ptx(&kernel(&format!("ret;\n{line}"))),
            ErrorKind::Build,
            &[why, "line 3", "`probe`"],
        );
    }
    let endless = kernel("call again;") + ".func again() { call again; }";
    refused(context.load_ptx(&endless), ErrorKind::Build, &["recursion"]);
    let large = kernel(".shared .b8 large[49153];");
    refused(context.load_ptx(&large), ErrorKind::Build, &["49153 bytes of static shared memory"]);
    for end in (0..PTX.find("add_one").unwrap())
        .filter(|&end| PTX[..end].matches('{').count() > PTX[..end].matches('}').count())
    {
        refused(context.load_ptx(&PTX[..end]), ErrorKind::Build, &["never ends"]);
    }
    Ok(())
}

pub fn a_report_faults_the_device() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let function =
        stream.context().load_ptx(&kernel(&format!("{WRITE}\n{}", read(1))))?.function("probe")?;
    // SAFETY: the kernel uses only its shared memory.
    unsafe {
        function.launch(&stream, LaunchConfig::new([1; 3], [64, 1, 1]).shared_memory(256), (0u64,))
    }?;
    refused(stream.synchronize(), ErrorKind::DeviceFault, &["`probe`"]);
    assert!(simulator().unwrap().fault().unwrap().starts_with("kernel `probe`, PTX line 3"));
    drop((function, stream));
    logs::take();
    Ok(())
}

pub fn kernels_feed_the_check_between_streams() -> Outcome {
    let rig = Rig::primary()?;
    let ([a, b], add_one) = (rig.streams(), rig.module.function("add_one")?);
    let data = driver::allocate(&rig.context, 8192);
    let add = |stream, first: u64| {
        // SAFETY: the elements are in the allocation, and the simulator runs one launch at a time.
        unsafe {
            add_one.launch(stream, LaunchConfig::for_elements(1000), (data + 4 * first, 1000usize))
        }
    };
    add(&a, 0).and(add(&b, 1000))?;
    assert_eq!(simulator().unwrap().take_violations(), [""; 0]);
    add(&b, 999)?;
    let races = simulator().unwrap().take_violations();
    assert!(
        races[0].contains("bytes 3996..7996 by add_one") && races[0].contains("bytes 0..4000"),
        "{races:?}"
    );
    rig.context.synchronize()?;
    // SAFETY: nothing uses the memory now, and the simulator stops the launch that would.
    rig.context.with_current(|| unsafe { driver!(cuMemFree_v2(data)) })?;
    add(&a, 0)?;
    assert!(simulator().unwrap().take_violations()[0].contains("freed memory: kernel `add_one`"));
    Ok(())
}
