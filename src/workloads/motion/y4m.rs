//! The luma of a YUV4MPEG2 stream.

use std::io::{self, BufRead, Read};

const LONGEST_LINE: u64 = 4096;
const LONGEST_SIDE: usize = 1 << 16;
const CONVERT: &str = "convert it with `ffmpeg -i FILE -pix_fmt yuv420p OUT.y4m`";

pub struct Luma {
    pub width: usize,
    pub height: usize,
    /// Frame after frame.
    pub pixels: Vec<u8>,
}

/// Reads up to `most_frames`, and refuses more than `most_bytes` of luma. The error is the fault and its remedy.
pub fn read(mut stream: impl BufRead, most_frames: usize, most_bytes: usize) -> Result<Luma, String> {
    let damaged = |error: io::Error| format!("is cut off or unreadable ({error}); get it again");
    let header = line(&mut stream).map_err(damaged)?;
    let fields = header.strip_prefix("YUV4MPEG2 ").ok_or_else(|| format!("is not a Y4M video; {CONVERT}"))?;
    let field = |tag: char| fields.split_whitespace().find_map(|field| field.strip_prefix(tag));
    let side = |tag| {
        let side = field(tag).and_then(|text| text.parse().ok()).filter(|side| (1..=LONGEST_SIDE).contains(side));
        side.ok_or_else(|| format!("has no {tag} from 1 to {LONGEST_SIDE} in its header; {CONVERT}"))
    };
    let (width, height): (usize, usize) = (side('W')?, side('H')?);
    let chroma = match field('C').unwrap_or("420") {
        "420" | "420jpeg" | "420mpeg2" | "420paldv" => 2 * width.div_ceil(2) * height.div_ceil(2),
        "411" => 2 * width.div_ceil(4) * height,
        "422" => 2 * width.div_ceil(2) * height,
        "444" => 2 * width * height,
        "444alpha" => 3 * width * height,
        "mono" => 0,
        other => return Err(format!("has the pixel format {other:?}, and only 8-bit ones are read; {CONVERT}")),
    };
    let mut pixels = Vec::new();
    for frame in 1..=most_frames {
        match line(&mut stream).map_err(damaged)? {
            end if end.is_empty() => break,
            mark if !mark.starts_with("FRAME") => return Err(format!("has no mark before frame {frame}; {CONVERT}")),
            _ if frame * width * height > most_bytes => {
                return Err(format!("does not fit in memory at frame {frame}; lower `data.frames`"));
            }
            _ => {}
        }
        let luma = stream.by_ref().take((width * height) as u64).read_to_end(&mut pixels).map_err(damaged)?;
        let skipped = io::copy(&mut stream.by_ref().take(chroma as u64), &mut io::sink()).map_err(damaged)?;
        if luma + (skipped as usize) < width * height + chroma {
            return Err(format!("is cut off in frame {frame}; get it again, or set `data.frames` below that"));
        }
    }
    Ok(Luma { width, height, pixels })
}

fn line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    stream.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}
