//! Grey images in PNG files, with values from 0 to 1.

#![allow(dead_code, reason = "not every example needs every item")]

use crate::common::Result;
use cuguard::Stream;
use cuguard::expr::Array;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

pub struct Image {
    /// The height, then the width.
    pub shape: [usize; 2],
    pub pixels: Vec<f32>,
}

impl Image {
    pub fn from_fn(shape: [usize; 2], mut pixel: impl FnMut(usize, usize) -> f32) -> Self {
        let pixels = (0..shape[0] * shape[1]).map(|at| pixel(at / shape[1], at % shape[1]));
        Self { shape, pixels: pixels.collect() }
    }

    pub fn upload(&self, stream: &Stream) -> cuguard::Result<Array<f32>> {
        Array::upload(stream, &self.pixels, &self.shape)
    }

    /// Colours are averaged, and transparency is ignored.
    pub fn read(path: &Path) -> Result<Self> {
        let decode = || -> Result<Self> {
            let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
            decoder.set_transformations(png::Transformations::EXPAND);
            let mut reader = decoder.read_info()?;
            let size = reader.output_buffer_size().filter(|&bytes| bytes <= 1 << 32);
            let mut bytes = vec![0; size.ok_or("it has more than 4 GiB of pixels")?];
            let frame = reader.next_frame(&mut bytes)?;
            let (channels, depth) = (frame.color_type.samples(), frame.bit_depth as usize / 8);
            let (colours, white) =
                (if channels < 3 { 1 } else { 3 }, ((1 << (8 * depth)) - 1) as f32);
            let level =
                |sample: &[u8]| sample.iter().fold(0.0, |high, &low| 256.0 * high + f32::from(low));
            let grey = |pixel: &[u8]| {
                pixel.chunks(depth).take(colours).map(level).sum::<f32>() / (colours as f32 * white)
            };
            let pixels = bytes[..frame.buffer_size()].chunks(channels * depth).map(grey).collect();
            Ok(Self { shape: [frame.height as usize, frame.width as usize], pixels })
        };
        decode().map_err(|error| format!("cannot read {} as a PNG: {error}", path.display()).into())
    }

    /// Writes 16 bits for each pixel, to a file that does not exist yet.
    pub fn write(&self, path: &Path) -> Result {
        let encode = || -> Result {
            let [height, width] = self.shape.map(|len| len as u32);
            let mut encoder = png::Encoder::new(File::create_new(path)?, width, height);
            encoder.set_depth(png::BitDepth::Sixteen);
            let levels = self.pixels.iter().map(|pixel| (pixel * 65535.0).round() as u16);
            let mut writer = encoder.write_header()?;
            writer.write_image_data(&Vec::from_iter(levels.flat_map(u16::to_be_bytes)))?;
            Ok(writer.finish()?)
        };
        encode().map_err(|error| format!("cannot write {}: {error}", path.display()).into())
    }
}
