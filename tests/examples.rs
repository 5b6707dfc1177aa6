//! Runs the examples as a user would. `cargo test` builds them; before `cargo test --test examples`
//! alone, run `cargo build --examples`.

use hound::{SampleFormat, WavSpec, WavWriter};
use std::f64::consts::TAU;
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

const RATE: u32 = 16_000;

fn example(name: &str) -> Command {
    let test = std::env::current_exe().unwrap();
    let mut candidates = test
        .ancestors()
        .skip(1)
        .map(|dir| dir.join("examples").join(name).with_extension(std::env::consts::EXE_EXTENSION));
    Command::new(
        candidates.find(|path| path.is_file()).expect("run `cargo build --examples` first"),
    )
}

/// The standard output of a command that must succeed.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn fails_saying(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(message.contains("error: ") && message.contains(words), "no `{words}` in: {message}");
}

/// A tone in each channel, each quieter than the one before.
fn write_tones(
    path: &Path,
    sample_format: SampleFormat,
    bits_per_sample: u16,
    tones: &[f64],
    len: u32,
) {
    let spec =
        WavSpec { channels: tones.len() as u16, sample_rate: RATE, bits_per_sample, sample_format };
    let mut writer = WavWriter::create(path, spec).unwrap();
    for time in (0..len).map(|i| f64::from(i) / f64::from(RATE)) {
        for (tone, level) in tones.iter().zip([0.8, 0.3]) {
            let value = level * (TAU * tone * time).sin();
            match sample_format {
                SampleFormat::Float => writer.write_sample(value as f32),
                SampleFormat::Int => {
                    writer.write_sample((value * f64::from(1 << (bits_per_sample - 1))) as i32)
                }
            }
            .unwrap();
        }
    }
    writer.finalize().unwrap();
}

#[track_caller]
fn assert_finds(report: &str, tones: &[f64]) {
    let list = report.lines().find_map(|line| line.strip_prefix("strongest: ")).expect(report);
    let found: Vec<f64> =
        list.split(", ").map(|peak| peak.trim_end_matches(" Hz").parse().unwrap()).collect();
    assert_eq!(found.len(), tones.len(), "{report}");
    assert!(found.iter().zip(tones).all(|(found, tone)| (found - tone).abs() <= 2.0), "{report}");
}

fn picture_size(path: &Path) -> (u32, u32) {
    let file = std::io::BufReader::new(std::fs::File::open(path).unwrap());
    png::Decoder::new(file).read_info().unwrap().info().size()
}

#[test]
fn spectrogram_makes_its_own_signal() {
    let dir = tempdir().unwrap();
    assert_finds(&succeeds(example("spectrogram").current_dir(&dir)), &[440.0, 1320.0, 3000.0]);
    assert_eq!(picture_size(&dir.path().join("spectrogram.png")), (1200, 513));
}

#[test]
fn spectrogram_finds_tones_in_every_format() {
    let dir = tempdir().unwrap();
    let (sound, picture) = (dir.path().join("un été.wav"), dir.path().join("une idée.png"));
    for (format, bits) in
        [(SampleFormat::Int, 16), (SampleFormat::Int, 24), (SampleFormat::Float, 32)]
    {
        for tones in [&[997.0][..], &[2503.0, 611.0]] {
            write_tones(&sound, format, bits, tones, RATE / 2);
            assert_finds(&succeeds(example("spectrogram").args([&sound, &picture])), tones);
        }
    }
}

#[test]
fn spectrogram_takes_one_frame_or_several_batches() {
    let dir = tempdir().unwrap();
    let [sound, picture, power] = ["in.wav", "out.png", "power"].map(|name| dir.path().join(name));
    for frames in [1, 2500] {
        write_tones(&sound, SampleFormat::Float, 32, &[1000.0], 1024 + (frames - 1) * 256);
        assert_finds(&succeeds(example("spectrogram").args([&sound, &picture, &power])), &[1000.0]);
        assert_eq!(picture_size(&picture), (1200, 513));

        // The tone sits on bin 64, where a Hann window leaves a quarter of the frame's length.
        let power: Vec<f32> =
            cuguard::bytemuck::pod_collect_to_vec(&std::fs::read(&power).unwrap());
        assert_eq!(power.len(), frames as usize * 513);
        assert!(power.chunks(513).all(|row| (row[64].sqrt() - 0.8 * 256.0).abs() < 1e-2));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn spectrogram_takes_paths_that_are_not_utf8() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let dir = tempdir().unwrap();
    let [sound, picture] =
        [b"\xff.wav", b"\xfe.png"].map(|name| dir.path().join(OsStr::from_bytes(name)));
    write_tones(&sound, SampleFormat::Int, 16, &[700.0], 4000);
    assert_finds(&succeeds(example("spectrogram").args([&sound, &picture])), &[700.0]);
    assert!(picture.is_file());
}

#[test]
fn spectrogram_refuses_bad_files() {
    let dir = tempdir().unwrap();
    let (sound, picture) = (dir.path().join("in.wav"), dir.path().join("out.png"));
    let refused = |words| fails_saying(example("spectrogram").args([&sound, &picture]), words);
    refused("in.wav");
    for len in [0, 1023] {
        write_tones(&sound, SampleFormat::Int, 16, &[440.0], len);
        refused("too short");
    }
    write_tones(&sound, SampleFormat::Float, 32, &[f64::NAN], 4000);
    refused("not numbers");

    write_tones(&sound, SampleFormat::Int, 16, &[440.0], 4000);
    fails_saying(example("spectrogram").arg(&sound).arg(picture.join("below")), "cannot write");
    let whole = std::fs::read(&sound).unwrap();
    let not_wav = "not a PCM or float WAV";
    for (bytes, words) in [
        (&[][..], "empty"),
        (b"only some words", not_wav),
        (&whole[..20], not_wav),
        (&whole[..5000], "truncated"),
    ] {
        std::fs::write(&sound, bytes).unwrap();
        refused(words);
    }
    assert!(!picture.exists());
}

#[test]
fn a_required_gpu_is_never_simulated() {
    let dir = tempdir().unwrap();
    let mut command = example("pipeline");
    command.env("CUGUARD_REQUIRE_GPU", "1").env("CUGUARD_DRIVER_PATH", dir.path());
    fails_saying(&mut command, "install an NVIDIA driver");
}

#[test]
fn taylor_green_reaches_the_published_values() {
    let report = succeeds(&mut example("taylor_green"));
    for name in ["stream", "graph"] {
        let line = report.lines().find(|line| line.starts_with(name)).expect(&report);
        assert!(line.contains("0.124953117") && line.contains("0.37524993"), "{report}");
    }
}

#[test]
fn pipeline_checks_its_result() {
    assert!(succeeds(&mut example("pipeline")).contains("relative error"));
}

#[test]
fn doctor_lists_devices_or_says_what_to_install() {
    let doctor = |driver: &Path| succeeds(example("doctor").env("CUGUARD_DRIVER_PATH", driver));
    let report = doctor(tempdir().unwrap().path());
    assert!(
        report.contains("install an NVIDIA driver") && !report.contains("device 0"),
        "{report}"
    );
    let report = doctor(&cuguard_sim::library_path());
    assert!(report.contains("device 0") && report.contains("compute capability"), "{report}");
}
