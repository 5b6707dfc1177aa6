//! Runs the examples as a user would. `cargo test` builds them; before `cargo test --test examples`
//! alone, run `cargo build --examples`.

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

/// How a WAV file is laid out.
#[derive(Clone, Copy, Debug)]
struct Format {
    /// `RIFF`, the big-endian `RIFX`, or `RF64` or `BW64` with lengths of 64 bits.
    container: &'static [u8; 4],
    is_float: bool,
    bits: u16,
    bytes: u16,
    /// The length of the `fmt ` chunk: 16, 18, or 40 for the extensible form.
    header: usize,
    /// The significant bits are at the bottom of the sample, as ALSA records them.
    is_low: bool,
    /// Other chunks before the samples.
    extra: &'static [u8],
    /// The lengths of the file and of its samples, as a writer to a pipe claims them.
    claimed: Option<[u32; 2]>,
}

const INT16: Format = Format {
    container: b"RIFF",
    is_float: false,
    bits: 16,
    bytes: 2,
    header: 16,
    is_low: false,
    extra: b"",
    claimed: None,
};
const RF64: Format = Format { container: b"RF64", ..INT16 };
const FLOAT32: Format = Format { is_float: true, bits: 32, bytes: 4, ..INT16 };

/// A tone in each channel, each quieter than the one before.
fn write_tones(path: &Path, format: Format, tones: &[f64], len: u32) {
    let Format { is_float, bits, bytes, header, .. } = format;
    let number = |value: u64, len: usize| {
        let mut bytes = value.to_le_bytes()[..len].to_vec();
        if format.container == b"RIFX" {
            bytes.reverse();
        }
        bytes
    };
    let mut data = Vec::new();
    for time in (0..len).map(|i| f64::from(i) / f64::from(RATE)) {
        for (tone, level) in tones.iter().zip([0.8, 0.3]) {
            let value = level * (TAU * tone * time).sin();
            let whole = (value * 2f64.powi(i32::from(bits) - 1)).round() as i64 as u64;
            let sample = match (is_float, bits) {
                (true, 32) => (value as f32).to_bits().into(),
                (true, _) => value.to_bits(),
                (false, 8) => whole.wrapping_add(128),
                _ if format.is_low => whole & ((1 << bits) - 1),
                _ => whole << (8 * bytes - bits),
            };
            data.extend(number(sample, bytes.into()));
        }
    }
    let (channels, encoding) = (tones.len() as u16, if is_float { 3 } else { 1 });
    let [tag, stated_bits, more] =
        if header == 40 { [0xfffe, 8 * bytes, 22] } else { [encoding, bits, 0] };
    let moment = channels * bytes;
    let words = |words: &[u16]| words.iter().flat_map(|&it| number(it.into(), 2)).collect();
    let long = |value: u32| number(value.into(), 4);
    let fmt: [Vec<u8>; 7] = [
        words(&[tag, channels]),
        long(RATE),
        long(RATE * u32::from(moment)),
        words(&[moment, stated_bits, more, bits, 0, 0]),
        long(encoding.into()),
        words(&[0, 0x10]),
        vec![0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71],
    ];
    let lengths = [20 + header + format.extra.len() + data.len(), data.len()];
    let [mut whole, mut samples] = format.claimed.unwrap_or(lengths.map(|len| len as u32));
    let mut ds64 = Vec::new();
    if format.container.ends_with(b"64") {
        let sizes = [whole + 36, samples, len].map(|size| number(size.into(), 8)).concat();
        ds64 = [b"ds64", &long(28)[..], &sizes, &long(0)].concat();
        // Only that chunk tells the samples from what follows them.
        data.extend(b"note\0\x10\0\0".iter().chain(&[0x7f; 4096]).filter(|_| samples > 0));
        (whole, samples) = (u32::MAX, u32::MAX);
    }
    let parts: [&[u8]; 11] = [
        format.container,
        &long(whole),
        b"WAVE",
        &ds64,
        b"fmt ",
        &long(header as u32),
        &fmt.concat()[..header],
        format.extra,
        b"data",
        &long(samples),
        &data,
    ];
    std::fs::write(path, parts.concat()).unwrap();
}

fn read_powers(path: &Path) -> Vec<f32> {
    cuguard::bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap())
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
    let paths = ["un été.wav", "une idée.png", "power"].map(|name| dir.path().join(name));
    let integer = |bits, bytes, header| Format { bits, bytes, header, ..INT16 };
    let big = |format| Format { container: b"RIFX", ..format };
    for format in [
        INT16,
        integer(8, 1, 16),
        integer(12, 2, 16),
        integer(20, 3, 16),
        integer(20, 3, 40),
        integer(24, 3, 16),
        integer(24, 4, 16),
        integer(24, 4, 40),
        Format { is_low: true, ..integer(24, 4, 16) },
        integer(32, 4, 18),
        FLOAT32,
        Format { bits: 64, bytes: 8, header: 18, ..FLOAT32 },
        Format { bits: 64, bytes: 8, header: 40, ..FLOAT32 },
        Format { extra: b"note\x03\0\0\0odd\0", ..INT16 },
        Format { extra: b"note\x03\0\0\0odd", ..INT16 },
        Format { claimed: Some([u32::MAX; 2]), ..INT16 },
        Format { claimed: Some([0x7fff_f024, 0x7fff_f000]), ..INT16 },
        Format { claimed: Some([36, 0]), ..INT16 },
        big(INT16),
        big(integer(8, 1, 16)),
        big(integer(24, 3, 40)),
        big(Format { is_low: true, ..integer(24, 4, 16) }),
        big(Format { extra: b"note\0\0\0\x03odd\0", ..FLOAT32 }),
        big(Format { bits: 64, bytes: 8, header: 40, ..FLOAT32 }),
        RF64,
        Format { container: b"BW64", ..integer(24, 3, 40) },
        Format { claimed: Some([0, 0]), ..RF64 },
    ] {
        write_tones(&paths[0], format, &[1000.0, 2503.0], 1024 + 256);
        assert_finds(&succeeds(example("spectrogram").args(&paths)), &[1000.0, 2503.0]);
        // The first tone sits on bin 64, and the average of the channels halves it.
        let levels: Vec<_> = read_powers(&paths[2]).chunks(513).map(|row| row[64].sqrt()).collect();
        let is_right = |level: &f32| (level - 0.4 * 256.0).abs() < 0.5;
        assert!(levels.len() == 2 && levels.iter().all(is_right), "{format:?}: {levels:?}");
    }
}

#[test]
fn a_sound_may_be_shorter_than_a_frame() {
    let dir = tempdir().unwrap();
    let [sound, picture, power] = ["in.wav", "out.png", "power"].map(|name| dir.path().join(name));
    for len in [1, 256, 1023] {
        write_tones(&sound, INT16, &[1000.0], len);
        succeeds(example("spectrogram").args([&sound, &picture, &power]));
        // The tone sits on bin 64, and is weighed by the middle of a Hann window.
        let window = |at: u32| 0.5 - 0.5 * (TAU * f64::from(at + (1024 - len) / 2) / 1024.0).cos();
        let expected = 0.4 * (1..len).map(window).sum::<f64>();
        let power = read_powers(&power);
        let level = f64::from(power[64].sqrt());
        assert!(power.len() == 513 && (level - expected).abs() < 0.5, "{level}, not {expected}");

        let cleaned = dir.path().join(format!("{len}.wav"));
        succeeds(example("denoise").args([&sound, &cleaned]));
        assert_eq!(cleaned.metadata().unwrap().len(), 46 + 4 * u64::from(len));
    }
}

#[cfg(unix)]
#[test]
fn spectrogram_reads_from_a_pipe() {
    let dir = tempdir().unwrap();
    let (sound, (reader, mut writer)) = (dir.path().join("in.wav"), std::io::pipe().unwrap());
    write_tones(&sound, Format { claimed: Some([u32::MAX; 2]), ..INT16 }, &[700.0], 1500);
    std::io::copy(&mut std::fs::File::open(sound).unwrap(), &mut writer).unwrap();
    drop(writer);
    let mut command = example("spectrogram");
    assert_finds(&succeeds(command.arg("/dev/stdin").stdin(reader).current_dir(&dir)), &[700.0]);
}

#[test]
fn spectrogram_never_overwrites_a_sound() {
    let dir = tempdir().unwrap();
    let sounds = ["a.wav", "b.wav", "nameless", "c.MP3"].map(|name| dir.path().join(name));
    sounds[..3].iter().for_each(|path| write_tones(path, INT16, &[440.0], 1024));
    std::fs::write(&sounds[3], [0xff, 0xfb, 0x90, 0]).unwrap();
    let picture = dir.path().join("out.png");
    for sound in &sounds {
        let before = std::fs::read(sound).unwrap();
        fails_saying(example("spectrogram").args([&sounds[0], sound]), "would overwrite");
        fails_saying(example("spectrogram").args([&sounds[0], &picture, sound]), "would overwrite");
        assert!(std::fs::read(sound).unwrap() == before && !picture.exists());
    }
    // Its own earlier output is fair game.
    for _ in 0..2 {
        succeeds(example("spectrogram").args([&sounds[0], &picture, &dir.path().join("power")]));
    }
}

#[test]
fn spectrogram_takes_one_frame_or_several_batches() {
    let dir = tempdir().unwrap();
    let [sound, picture, power] = ["in.wav", "out.png", "power"].map(|name| dir.path().join(name));
    for frames in [1, 2500] {
        write_tones(&sound, FLOAT32, &[1000.0], 1024 + (frames - 1) * 256);
        assert_finds(&succeeds(example("spectrogram").args([&sound, &picture, &power])), &[1000.0]);
        assert_eq!(picture_size(&picture), (1200, 513));

        // The tone sits on bin 64, where a Hann window leaves a quarter of the frame's length.
        let power = read_powers(&power);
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
    write_tones(&sound, INT16, &[700.0], 4000);
    assert_finds(&succeeds(example("spectrogram").args([&sound, &picture])), &[700.0]);
    assert!(picture.is_file());
}

#[test]
fn spectrogram_refuses_bad_files() {
    let dir = tempdir().unwrap();
    let (sound, picture) = (dir.path().join("in.wav"), dir.path().join("out.png"));
    let refused = |words| fails_saying(example("spectrogram").args([&sound, &picture]), words);
    refused("in.wav");
    write_tones(&sound, INT16, &[440.0], 0);
    refused("no samples");
    write_tones(&sound, RF64, &[440.0], 4000);
    std::fs::write(&sound, &std::fs::read(&sound).unwrap()[..5000]).unwrap();
    refused("truncated");
    write_tones(&sound, FLOAT32, &[f64::NAN], 4000);
    refused("not numbers");

    write_tones(&sound, INT16, &[440.0], 4000);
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
#[cfg_attr(not(feature = "nccl"), ignore = "it needs the nccl feature")]
fn taylor_green_reaches_them_on_several_ranks() {
    let report = succeeds(example("taylor_green").args(["--ranks", "3"]));
    let line = report.lines().find(|line| line.starts_with("3 ranks")).expect(&report);
    assert!(line.contains("0.124953117") && line.contains("0.37524993"), "{report}");
    fails_saying(example("taylor_green").args(["--ranks", "0"]), "1 to 32 ranks");
}

#[test]
fn denoise_lowers_noise_and_writes_a_sound() {
    let report = succeeds(&mut example("denoise"));
    let ratios =
        Vec::from_iter(report.split_whitespace().filter_map(|word| word.parse::<f32>().ok()));
    assert!(ratios[1] > ratios[0] + 10.0, "{report}");

    let folder = tempdir().unwrap();
    let paths = ["où est.wav", "new.wav", "new.png"].map(|name| folder.path().join(name));
    write_tones(&paths[0], INT16, &[1000.0], 5000);
    succeeds(example("denoise").args(&paths[..2]));
    assert!(succeeds(example("spectrogram").args(&paths[1..])).contains("0.31 s at 16000 Hz"));
    fails_saying(example("denoise").args(&paths[..2]), "cannot write");
}

#[test]
fn fm_radio_hears_a_tone_and_writes_a_sound() {
    assert!(succeeds(&mut example("fm_radio")).contains("amplitude of 0.47"));

    let folder = tempdir().unwrap();
    let [input, output, picture] =
        ["prise 1 é.iq", "new.wav", "new.png"].map(|name| folder.path().join(name));
    let radio = |rate: &str| {
        let mut radio = example("fm_radio");
        radio.arg(&input).arg(rate).arg(&output);
        radio
    };
    fails_saying(&mut radio("250000"), "cannot read");
    std::fs::write(&input, [7]).unwrap();
    fails_saying(&mut radio("250000"), "no samples");
    // A recording that is interrupted may end in half a sample.
    std::fs::write(&input, [200; 300_001]).unwrap();
    fails_saying(&mut radio("2.4M"), "the rate is `2.4M`");
    succeeds(&mut radio("250000"));
    assert!(
        succeeds(example("spectrogram").args([&output, &picture])).contains("0.60 s at 48000 Hz")
    );
    fails_saying(&mut radio("250000"), "cannot write");
}

fn write_png(path: &Path, [height, width]: [u32; 2], color: png::ColorType, bytes: &[u8]) {
    let mut encoder = png::Encoder::new(std::fs::File::create(path).unwrap(), width, height);
    encoder.set_color(color);
    encoder.write_header().unwrap().write_image_data(bytes).unwrap();
}

#[test]
fn phase_correlation_finds_a_shift() {
    assert_eq!(succeeds(&mut example("phase_correlation")), "shift: 7 rows, -11 columns\n");
    let folder = tempdir().unwrap();
    let [grey, colour, other] =
        ["où est.png", "colour.png", "other.png"].map(|it| folder.path().join(it));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut pixels = Vec::from_iter((0..31 * 45).map(|_| rng.u8(..)));
    write_png(&grey, [31, 45], png::ColorType::Grayscale, &pixels);
    write_png(&other, [45, 31], png::ColorType::Grayscale, &pixels);
    pixels.rotate_right(4 * 45);
    let colours = Vec::from_iter(pixels.iter().flat_map(|&it| [it, it, 0, rng.u8(..)]));
    write_png(&colour, [31, 45], png::ColorType::Rgba, &colours);
    let between = |a: &Path, b: &Path| {
        let mut command = example("phase_correlation");
        command.args([a, b]);
        command
    };
    assert_eq!(succeeds(&mut between(&grey, &colour)), "shift: -4 rows, 0 columns\n");
    fails_saying(&mut between(&grey, &other), "[31, 45] and [45, 31]");
    std::fs::write(&other, "no image").unwrap();
    fails_saying(&mut between(&grey, &other), "other.png as a PNG");
}

#[test]
fn richardson_lucy_parts_two_stars_and_keeps_existing_files() {
    let report = succeeds(&mut example("richardson_lucy"));
    let gaps =
        Vec::from_iter(report.split_whitespace().filter_map(|word| word.parse::<f32>().ok()));
    assert!(gaps[0] > 1.0 && gaps[1] < 0.6, "{report}");

    // A blur that only moves the image is undone exactly, apart from what it moved out.
    let folder = tempdir().unwrap();
    let paths = ["image.png", "blur.png", "new.png"].map(|name| folder.path().join(name));
    write_png(&paths[0], [1, 4], png::ColorType::Grayscale, &[0, 51, 102, 204]);
    write_png(&paths[1], [1, 3], png::ColorType::Grayscale, &[0, 0, 9]);
    succeeds(example("richardson_lucy").args(&paths).arg("1"));
    let file = std::io::BufReader::new(std::fs::File::open(&paths[2]).unwrap());
    let mut levels = [0; 8];
    png::Decoder::new(file).read_info().unwrap().next_frame(&mut levels).unwrap();
    assert_eq!(levels, [51, 51, 102, 102, 204, 204, 0, 0]);
    fails_saying(example("richardson_lucy").args(&paths), "cannot write");
    fails_saying(example("richardson_lucy").args(&paths).arg("many"), "`many`");
}

#[test]
fn phase_retrieval_writes_the_image_that_it_was_not_shown() {
    let folder = tempdir().unwrap();
    let paths = ["image.png", "new.png"].map(|name| folder.path().join(name));
    let mut rng = fastrand::Rng::with_seed(1);
    let pixels = Vec::from_iter((0..9 * 14).map(|_| rng.u8(..)));
    write_png(&paths[0], [9, 14], png::ColorType::Grayscale, &pixels);
    assert!(succeeds(example("phase_retrieval").args(&paths)).contains("converged"));
    let file = std::io::BufReader::new(std::fs::File::open(&paths[1]).unwrap());
    let mut levels = [0; 2 * 9 * 14];
    png::Decoder::new(file).read_info().unwrap().next_frame(&mut levels).unwrap();
    assert!(levels.iter().step_by(2).zip(pixels).all(|(high, pixel)| high.abs_diff(pixel) <= 1));
    fails_saying(example("phase_retrieval").args(&paths), "cannot write");
    fails_saying(&mut example("phase_retrieval"), "usage");
}

#[test]
fn radial_mri_finds_its_phantom() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("new.png");
    let report = succeeds(example("radial_mri").arg(&path));
    let error: f32 =
        report.split("wrong by ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(error < 0.01 && path.exists(), "{report}");
    fails_saying(&mut example("radial_mri"), "usage");
}

#[test]
fn pipeline_checks_its_result() {
    assert!(succeeds(&mut example("pipeline")).contains("relative error"));
}

#[test]
fn service_answers_every_request_in_batches() {
    let report = succeeds(&mut example("service"));
    assert!(report.contains("512 requests") && report.contains("relative error"), "{report}");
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

#[test]
fn doctor_puts_the_libraries_to_work() {
    let (empty, simulator) = (tempdir().unwrap(), cuguard_sim::library_path());
    let mut doctor = example("doctor");
    doctor.envs(["CUGUARD_DRIVER_PATH", "CUGUARD_CUFFT_PATH"].map(|name| (name, &simulator)));
    let report =
        succeeds(doctor.env("CUGUARD_NVRTC_PATH", empty.path()).env("CUGUARD_SIM_GPU", "sm_61"));
    for words in ["transforms: ok", "compiling: not without NVRTC", "nvidia-cuda-nvrtc-cu12~=12.4"]
    {
        assert!(report.contains(words), "{report}");
    }
}
