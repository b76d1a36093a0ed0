//! The encoder in plain loops, a block at a time. It is also the reference.

use super::tables::{END_OF_BLOCK, SIXTEEN_ZEROS, Tables, ZIGZAG};
use super::{Geometry, dct};

pub fn encode_row(geometry: Geometry, tables: &[Tables; 2], pixels: &[u8], row: usize, bytes: &mut Vec<u8>) {
    let (mut writer, mut last_dc) = (Writer { bytes, bits: 0, count: 0 }, [0; 3]);
    for column in 0..geometry.columns() {
        for (component, last_dc) in last_dc.iter_mut().enumerate().take(geometry.channels) {
            let (tables, side) = (&tables[component.min(1)], if component == 0 { geometry.scale } else { 1 });
            for block in 0..side * side {
                let (left, top) = (8 * (column * side + block % side), 8 * (row * side + block / side));
                // A block that only fills up its MCU repeats the DC before it.
                let mut coefficients = [0; 64];
                coefficients[0] = *last_dc;
                if left < geometry.width && top < geometry.height {
                    let mut block =
                        std::array::from_fn(|at| sample(geometry, pixels, component, left + at % 8, top + at / 8));
                    dct::transform(&mut block);
                    for (rank, coefficient) in coefficients.iter_mut().enumerate() {
                        let (value, quantiser) = (block[ZIGZAG[rank]], tables.quantisers[rank]);
                        *coefficient = value.signum() * ((value.abs() + 4 * quantiser) / (8 * quantiser));
                    }
                }
                writer.block(tables, &coefficients, std::mem::replace(last_dc, coefficients[0]));
            }
        }
    }
    writer.put(0x7f, 7);
}

/// The picture's last column repeats, and so does each component's last row.
#[inline]
fn sample(geometry: Geometry, pixels: &[u8], component: usize, x: usize, y: usize) -> i32 {
    let Geometry { width, height, channels, scale } = geometry;
    let full =
        |x: usize, y: usize| match pixels[(y.min(height - 1) * width + x.min(width - 1)) * channels..][..channels] {
            [red, green, blue] => dct::component(component, [red, green, blue].map(i32::from)),
            ref grey => i32::from(grey[0]) - 128,
        };
    if component == 0 || scale == 1 {
        return full(x, y);
    }
    let (left, top) = (2 * x, 2 * y.min((height - 1) / 2));
    (full(left, top) + full(left + 1, top) + full(left, top + 1) + full(left + 1, top + 1) + 1 + x as i32 % 2) >> 2
}

struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    bits: u32,
    count: u32,
}

impl Writer<'_> {
    fn put(&mut self, bits: u32, count: u32) {
        (self.bits, self.count) = (self.bits << count | bits, self.count + count);
        while self.count >= 8 {
            self.count -= 8;
            let byte = (self.bits >> self.count) as u8;
            self.bytes.push(byte);
            if byte == 0xff {
                self.bytes.push(0);
            }
        }
    }

    /// The code for `symbol` plus the value's size, and then the value.
    fn value(&mut self, codes: &[u32; 256], symbol: usize, value: i32) {
        let size = i32::BITS - value.abs().leading_zeros();
        let code = codes[symbol + size as usize];
        self.put(code >> 8, code & 0xff);
        self.put(if value < 0 { value - 1 } else { value } as u32 & ((1 << size) - 1), size);
    }

    fn block(&mut self, tables: &Tables, coefficients: &[i32; 64], last_dc: i32) {
        let ([dc, ac], mut zeros) = (&tables.codes, 0);
        self.value(dc, 0, coefficients[0] - last_dc);
        for &coefficient in &coefficients[1..] {
            if coefficient == 0 {
                zeros += 1;
                continue;
            }
            for _ in 0..zeros / 16 {
                self.value(ac, SIXTEEN_ZEROS, 0);
            }
            self.value(ac, zeros % 16 * 16, coefficient);
            zeros = 0;
        }
        if zeros > 0 {
            self.value(ac, END_OF_BLOCK, 0);
        }
    }
}
