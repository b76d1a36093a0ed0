//! The tables of ITU-T T.81 Annex K, and the file's header.

/// The first is for luma and the second for chroma, at quality 50 and in zigzag order.
const QUANTISERS: [[u8; 64]; 2] = [
    [
        16, 11, 12, 14, 12, 10, 16, 14, 13, 14, 18, 17, 16, 19, 24, 40, 26, 24, 22, 22, 24, 49, 35, 37, 29, 40, 58, 51,
        61, 60, 57, 51, 56, 55, 64, 72, 92, 78, 64, 68, 87, 69, 55, 56, 80, 109, 81, 87, 95, 98, 103, 104, 103, 62, 77,
        113, 121, 112, 100, 120, 92, 101, 103, 99,
    ],
    [
        17, 18, 18, 24, 21, 24, 47, 26, 26, 47, 99, 66, 56, 66, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
        99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
        99, 99, 99, 99, 99, 99, 99, 99,
    ],
];
/// For DC and then AC in each table: how many codes have each length from 1 to 16.
const COUNTS: [[[u8; 16]; 2]; 2] = [
    [[0, 1, 5, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0], [0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125]],
    [[0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0], [0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119]],
];
/// The AC symbols with the shortest codes. The rest follow in rising order.
const FIRST_SYMBOLS: [&[u8]; 2] = [
    &[
        0x1, 0x2, 0x3, 0x0, 0x4, 0x11, 0x5, 0x12, 0x21, 0x31, 0x41, 0x6, 0x13, 0x51, 0x61, 0x7, 0x22, 0x71, 0x14, 0x32,
        0x81, 0x91, 0xa1, 0x8, 0x23, 0x42, 0xb1, 0xc1, 0x15, 0x52, 0xd1, 0xf0, 0x24, 0x33, 0x62, 0x72, 0x82,
    ],
    &[
        0x0, 0x1, 0x2, 0x3, 0x11, 0x4, 0x5, 0x21, 0x31, 0x6, 0x12, 0x41, 0x51, 0x7, 0x61, 0x71, 0x13, 0x22, 0x32, 0x81,
        0x8, 0x14, 0x42, 0x91, 0xa1, 0xb1, 0xc1, 0x9, 0x23, 0x33, 0x52, 0xf0, 0x15, 0x62, 0x72, 0xd1, 0xa, 0x16, 0x24,
        0x34, 0xe1, 0x25, 0xf1,
    ],
];

pub const END_OF_BLOCK: usize = 0;
pub const SIXTEEN_ZEROS: usize = 0xf0;

/// Each coefficient's place in its block, in the order in which they are coded.
pub const ZIGZAG: [usize; 64] = {
    let (mut order, mut rank, mut at) = ([0; 64], 0, 0);
    while at < 15 * 8 {
        let (diagonal, step) = (at / 8, at % 8);
        let row = if diagonal % 2 == 1 { step } else { 7 - step };
        if row <= diagonal && diagonal - row < 8 {
            order[rank] = 8 * row + diagonal - row;
            rank += 1;
        }
        at += 1;
    }
    order
};

/// Those of luma or of chroma. The kernels have the same layout.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tables {
    pub quantisers: [i32; 64],
    /// By symbol, for DC and for AC: the code, above 8 bits of its length.
    pub codes: [[u32; 256]; 2],
}

fn symbols(table: usize, is_ac: bool) -> Vec<u8> {
    if !is_ac {
        return (0..12).collect();
    }
    let rest = (0..=255).filter(|symbol| (1..=10).contains(&(symbol % 16)) && !FIRST_SYMBOLS[table].contains(symbol));
    FIRST_SYMBOLS[table].iter().copied().chain(rest).collect()
}

impl Tables {
    /// Quality scales the quantisers as libjpeg does.
    pub fn new(table: usize, quality: usize) -> Self {
        let percent = if quality < 50 { 5000 / quality } else { 200 - 2 * quality } as i32;
        let mut codes = [[0; 256]; 2];
        for (kind, codes) in codes.iter_mut().enumerate() {
            let (mut symbols, mut code) = (symbols(table, kind == 1).into_iter(), 0);
            for (length, count) in (1..).zip(COUNTS[table][kind]) {
                for symbol in symbols.by_ref().take(count.into()) {
                    (codes[usize::from(symbol)], code) = (code << 8 | length, code + 1);
                }
                code *= 2;
            }
        }
        Self { quantisers: QUANTISERS[table].map(|base| ((i32::from(base) * percent + 50) / 100).clamp(1, 255)), codes }
    }
}

/// All that comes before the scan, with a restart after each row of MCUs.
pub fn header(geometry: super::Geometry, tables: &[Tables; 2]) -> Vec<u8> {
    let (mut file, components) = (vec![0xff, 0xd8], 0..geometry.channels as u8);
    let mut segment = |marker: u8, parts: &[&[u8]]| {
        let content = parts.concat();
        file.extend([&[0xff, marker], &(content.len() as u16 + 2).to_be_bytes(), &content[..]].concat());
    };
    let [width, height, interval] =
        [geometry.width, geometry.height, geometry.columns()].map(|count| (count as u16).to_be_bytes());
    let used = 0..geometry.channels.min(2);
    segment(0xe0, &[b"JFIF\0", &[1, 1, 0, 0, 1, 0, 1, 0, 0]]);
    for table in used.clone() {
        segment(0xdb, &[&[table as u8], &tables[table].quantisers.map(|quantiser| quantiser as u8)]);
    }
    let sampling =
        |component: u8| [component + 1, 0x11 * if component == 0 { geometry.scale as u8 } else { 1 }, component.min(1)];
    segment(0xc0, &[&[8], &height, &width, &[components.end], &Vec::from_iter(components.clone().flat_map(sampling))]);
    for (table, kind) in used.flat_map(|table| [(table, 0), (table, 1)]) {
        segment(0xc4, &[&[(16 * kind + table) as u8], &COUNTS[table][kind], &symbols(table, kind == 1)]);
    }
    segment(0xdd, &[&interval]);
    let selectors = Vec::from_iter(components.clone().flat_map(|component| [component + 1, 0x11 * component.min(1)]));
    segment(0xda, &[&[components.end], &selectors, &[0, 63, 0]]);
    file
}
