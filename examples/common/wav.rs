//! Decodes WAV files with Symphonia, after restating their header in the plain form that it expects,
//! which is also the form that is written.

use crate::common::Result;
use std::io::Cursor;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::default::formats::WavReader;

const NOT_WAV: &str = "it is not a PCM or float WAV file";
/// A program that writes to a pipe cannot go back to fill in the length, and claims at least this.
const UNKNOWN_LENGTH: usize = 0x7f00_0000;

/// The average of the channels at each moment, and the sample rate.
pub fn decode(file: &[u8]) -> Result<(Vec<f32>, u32)> {
    let source = MediaSourceStream::new(Box::new(Cursor::new(restate(file)?)), Default::default());
    let unreadable = |error| format!("{NOT_WAV} ({error})");
    let mut reader = WavReader::try_new(source, Default::default()).map_err(unreadable)?;
    let track = reader.default_track(TrackType::Audio);
    let format = track.and_then(|track| track.codec_params.as_ref()?.audio()).ok_or(NOT_WAV)?;
    let rate = format.sample_rate.ok_or(NOT_WAV)?;
    let mut decoder = symphonia::default::get_codecs()
        .make_audio_decoder(format, &Default::default())
        .map_err(unreadable)?;
    let (mut samples, mut interleaved) = (Vec::new(), Vec::<f32>::new());
    while let Some(packet) = reader.next_packet()? {
        let audio = decoder.decode(&packet)?;
        audio.copy_to_vec_interleaved(&mut interleaved);
        let moments = interleaved.chunks(audio.spec().channels().count());
        samples.extend(moments.map(|moment| moment.iter().sum::<f32>() / moment.len() as f32));
    }
    Ok((samples, rate))
}

/// The little-endian number in `bytes`.
fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

/// The bodies of the `fmt ` and `data` chunks.
fn chunks(file: &[u8]) -> Result<(&[u8], &[u8])> {
    let (riff, mut rest) = file.split_at_checked(12).ok_or(NOT_WAV)?;
    if !riff.starts_with(b"RIFF") || !riff.ends_with(b"WAVE") {
        return Err(NOT_WAV.into());
    }
    let mut format = None;
    loop {
        let (header, body) = rest.split_at_checked(8).ok_or(NOT_WAV)?;
        let len = number(&header[4..]);
        if header.starts_with(b"data") {
            let is_unfinished = len == 0 && number(&riff[4..8]) + 8 != file.len();
            let data = match body.get(..len).filter(|_| !is_unfinished) {
                None if is_unfinished || len >= UNKNOWN_LENGTH => body,
                data => data.ok_or("it is truncated: its header promises more samples")?,
            };
            return Ok((format.filter(|it: &&[u8]| it.len() >= 16).ok_or(NOT_WAV)?, data));
        }
        let (chunk, after) = body.split_at_checked(len).ok_or(NOT_WAV)?;
        format = header.starts_with(b"fmt ").then_some(chunk).or(format);
        // Not every writer pads a chunk of odd length.
        let is_padded = len % 2 == 1 && after.first().is_some_and(|it| !it.is_ascii_alphabetic());
        rest = &after[usize::from(is_padded)..];
    }
}

/// Symphonia takes the width of a sample from its significant bits, and believes any length.
fn restate(file: &[u8]) -> Result<Vec<u8>> {
    let (format, data) = chunks(file)?;
    let is_extensible = format.starts_with(&[0xfe, 0xff]) && format.len() >= 26;
    let encoding = if is_extensible { &format[24..26] } else { &format[..2] };
    let (channels, moment) = (number(&format[2..4]), number(&format[12..14]));
    let width =
        moment.checked_div(channels).filter(|&it| (1..=8).contains(&it) && it * channels == moment);
    let width = width.filter(|_| number(&format[4..8]) > 0).ok_or(NOT_WAV)?;
    let mut data = data[..data.len() - data.len() % moment].to_vec();

    // The standard puts 24 bits at the top of four bytes, but ALSA puts them at the bottom.
    let bits = number(if is_extensible { &format[18..20] } else { &format[14..16] });
    if (bits, width) == (24, 4)
        && data.chunks(4).any(|sample| sample[0] != 0)
        && data.chunks(4).all(|sample| matches!(sample[3], 0 | 0xff))
    {
        data = data.chunks(4).flat_map(|it| [0, it[0], it[1], it[2]]).collect();
    }
    plain_file(&[encoding, &format[2..14], &[8 * width as u8, 0]].concat(), data)
}

/// One channel of floats.
pub fn encode(samples: &[f32], rate: u32) -> Result<Vec<u8>> {
    let speed = rate.checked_mul(4).ok_or("the sample rate is too high")?;
    let format = [[3, 0, 1, 0], rate.to_le_bytes(), speed.to_le_bytes(), [4, 0, 32, 0]];
    plain_file(format.as_flattened(), samples.iter().flat_map(|it| it.to_le_bytes()).collect())
}

/// `format` has the first 16 bytes of that chunk.
fn plain_file(format: &[u8], mut data: Vec<u8>) -> Result<Vec<u8>> {
    let len =
        |bytes: usize| u32::try_from(bytes).map(u32::to_le_bytes).map_err(|_| "it is over 4 GiB");
    let header = [
        b"RIFF",
        &len(38 + data.len())?[..],
        b"WAVEfmt ",
        &len(18)?,
        format,
        &[0, 0],
        b"data",
        &len(data.len())?,
    ];
    data.splice(..0, header.concat());
    Ok(data)
}
