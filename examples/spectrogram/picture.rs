//! Powers as a PNG of one width, however long the sound is.

use crate::common::Result;
use std::path::Path;

const WIDTH: usize = 1200;
/// The decibels between the brightest colour and the darkest.
const RANGE: f32 = 75.0;
const COLOURS: [[f32; 3]; 6] = [
    [4.0, 4.0, 16.0],
    [40.0, 20.0, 100.0],
    [130.0, 35.0, 125.0],
    [220.0, 75.0, 85.0],
    [250.0, 165.0, 60.0],
    [255.0, 250.0, 205.0],
];

/// `power` has a row of `bins` values for each frame.
pub fn write(path: &Path, power: &[f32], bins: usize) -> Result {
    let frames: Vec<_> = power.chunks(bins).collect();
    let columns: Vec<_> = (0..WIDTH).map(|x| column(&frames, x)).collect();
    let loudest = columns.iter().flatten().copied().fold(f32::MIN_POSITIVE, f32::max);
    let shade = |value: f32| ((1.0 + 10.0 * (value / loudest).log10() / RANGE) * 255.0) as u8;
    let pixels: Vec<_> = (0..bins)
        .rev()
        .flat_map(|bin| columns.iter().map(move |column| shade(column[bin])))
        .collect();

    let mut encoder = png::Encoder::new(std::fs::File::create(path)?, WIDTH as u32, bins as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..=255).flat_map(colour).collect::<Vec<_>>());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}

/// A triangular average around column `x`. It interpolates few frames, and skips none of many.
fn column(frames: &[&[f32]], x: usize) -> Vec<f32> {
    let step = (frames.len() - 1) as f64 / (WIDTH - 1) as f64;
    let (centre, reach) = (x as f64 * step, step.max(1.0));
    let nearby = frames
        .iter()
        .enumerate()
        .take((centre + reach) as usize + 1)
        .skip((centre - reach).ceil() as usize);
    let mut sums = vec![0.0; frames[0].len()];
    for (index, frame) in nearby {
        let weight = ((1.0 - (index as f64 - centre).abs() / reach) / reach) as f32;
        sums.iter_mut().zip(*frame).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

fn colour(shade: u8) -> [u8; 3] {
    let position = f32::from(shade) / 256.0 * (COLOURS.len() - 1) as f32;
    let (from, to) = (COLOURS[position as usize], COLOURS[position as usize + 1]);
    std::array::from_fn(|c| (from[c] + (to[c] - from[c]) * position.fract()) as u8)
}
