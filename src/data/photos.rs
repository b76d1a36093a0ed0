//! Four photographs, built into the binary. `data/README.md` gives their credits and terms.

use super::Picture;

pub static ASTRONAUT: &[u8] = include_bytes!("../../data/photos/astronaut.png");
/// In grey, turned and seen at a slant.
pub static ASTRONAUT_WARPED: &[u8] = include_bytes!("../../data/photos/astronaut-warped.png");
pub static CHELSEA: &[u8] = include_bytes!("../../data/photos/chelsea.png");
pub static CAMERA: &[u8] = include_bytes!("../../data/photos/camera.png");
pub static COINS: &[u8] = include_bytes!("../../data/photos/coins.png");

pub fn decode(photo: &[u8]) -> Picture {
    Picture::decode(photo, false).expect("the built-in photographs are whole")
}
