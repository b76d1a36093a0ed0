//! Folders of pictures.

use image::ImageFormat::{Bmp, Jpeg, Png, Pnm, Tiff};
use image::{GrayImage, ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use proptest::prelude::*;

use super::*;
use crate::data::Shape;
use crate::data::Values;
use crate::data::fixtures::{encoded, folder_of};
use crate::data::picture::Picture;
use crate::testing::{mutated, mutations, seeded};

fn grey(value: u8) -> Vec<u8> {
    encoded(GrayImage::from_pixel(2, 1, Luma([value])), Png)
}

fn noisy() -> RgbImage {
    RgbImage::from_fn(16, 16, |x, y| Rgb([(x * y * 37) as u8, (x * 91) as u8, (y * 53) as u8]))
}

#[test]
fn folders_name_the_classes_which_take_turns() {
    let folder = folder_of(&[
        ("set/Train/10/a.png", grey(1)),
        ("set/Train/10/more/b.PNG", grey(2)),
        ("set/Train/9/named-wrongly.jpg", grey(3)),
        ("set/Train/9/Thumbs.db", vec![0]),
        ("set/Train/9/._a.png", vec![0]),
        ("set/Train/.cache/a.png", vec![0]),
        ("set/val/10/a.png", grey(4)),
    ]);
    let [train, test] = read(&folder, &Options::default()).unwrap();
    assert_eq!(
        (train.shape(), train.pixels(), train.labels()),
        (Shape::new(1, 1, 2), &[3, 3, 1, 1, 2, 2][..], &[0, 1, 1][..])
    );
    assert_eq!((test.labels(), test.class_name(1).as_str()), (&[1][..], "10"));
    let listed = Options { classes: Some(vec!["10".into(), "8".into(), "9".into()]), ..Options::default() };
    assert_eq!(read(&folder, &listed).unwrap()[0].labels(), [0, 2, 0]);
}

#[test]
fn one_colour_picture_makes_the_set_colour_and_what_is_transparent_shows_white() {
    let colour = RgbaImage::from_fn(2, 1, |x, _| Rgba([10, 20, 30, if x == 0 { 255 } else { 0 }]));
    let folder = folder_of(&[("train/a/1.png", grey(7)), ("test/a/1.png", encoded(colour, Png))]);
    let [train, test] = read(&folder, &Options::default()).unwrap();
    assert_eq!((train.pixels(), test.pixels()), (&[7; 6][..], &[10, 255, 20, 255, 30, 255][..]));
}

#[test]
fn a_class_may_be_called_train_but_unlabelled_splits_are_no_classes() {
    let set = |folders: [&str; 2]| {
        folder_of(&Vec::from_iter((0..10).map(|at| (format!("{}/{at}.png", folders[at / 5]), grey(1)))))
    };
    for classes in [["bus", "train"], ["invalid", "valid"]] {
        let [train, _] = read(set(classes), &Options::default()).unwrap();
        assert_eq!([0, 1].map(|class| train.class_name(class)), classes);
    }
    for parts in [["test", "train"], ["test", "val"], ["train", "test1"], ["pets_train", "pets_test"]] {
        assert_refused(set(parts), &Options::default(), "has no classes");
    }
    assert_refused(set(["bus", "car"]), &Options { values: Some(Values::Exact), ..Options::default() }, "`values`");
}

#[test]
fn every_lossless_format_gives_the_same_pixels() {
    let pixels = |name: &str, file: Vec<u8>| {
        let folder = folder_of(&["train", "test"].map(|part| (format!("{part}/a/1.{name}"), &file)));
        read(&folder, &Options::default()).unwrap()[0].pixels().to_vec()
    };
    for (name, format) in [("bmp", Bmp), ("tif", Tiff), ("ppm", Pnm)] {
        assert_eq!(pixels(name, encoded(noisy(), format)), pixels("png", encoded(noisy(), Png)), "{name}");
    }
    assert_eq!(pixels("pgm", b"P2\n# plain\n2 1\n15\n0 15\n".into()), [0, 255]);
}

#[test]
fn parts_go_by_many_names_and_classes_have_any_depth() {
    for [train, test] in [["training_set", "test_set"], ["seg_train", "seg_test"], ["TrainImages", "val2017"]] {
        let files = [(train, "a/x/y"), (train, "b/x"), (test, "b/z")];
        let folder = folder_of(&files.map(|(part, class)| (format!("{part}/{class}/1.png"), grey(1))));
        let [train, test] = read(&folder, &Options::default()).unwrap();
        assert_eq!((train.labels(), test.labels()), (&[0, 1][..], &[1][..]));
    }
    let halves = Options { test_fraction: Some(0.5), ..Options::default() };
    let deep = |paths: [&str; 4]| folder_of(&paths.map(|path| (format!("{path}.png"), grey(1))));
    assert_eq!(read(deep(["a/x/1", "a/x/2", "b/y/1", "b/y/2"]), &halves).unwrap()[1].labels(), [0, 1]);
    let unclear = deep(["a/x/1", "a/y/1", "b/x/1", "b/y/1"]);
    assert_refused(&unclear, &halves, "If they are classes, list them in `classes`");
    let listed = Options { classes: Some(vec!["a".into(), "b".into()]), ..halves };
    assert_eq!(read(&unclear, &listed).unwrap()[1].labels(), [0, 1]);
}

#[test]
fn what_is_not_read_is_named_and_counted() {
    let files = ["train/a/1.png", "train/a/2.dcm", "train/a/README", "test/1.png", "test/2.png", "val/a/1.png"];
    let folder = folder_of(&files.map(|name| (name, grey(1))));
    let warnings = Source::open(folder.path(), &Options::default()).unwrap().remarks().warnings;
    assert!(warnings[0].starts_with("the 2 pictures in") && warnings[0].ends_with("in no class's folder"));
    assert!(warnings[1].starts_with("1 file is not read") && warnings[1].ends_with("2.dcm") && warnings.len() == 2);
}

#[test]
fn a_set_with_no_splits_is_cut_class_by_class() {
    let files: Vec<_> = (0..10).map(|at| (format!("{}/{at}.png", ["cat", "dog"][at / 5]), grey(at as u8))).collect();
    let folder = folder_of(&files);
    let [train, test] = read(&folder, &Options::default()).unwrap();
    assert_eq!((train.count(), test.pixels(), test.labels()), (8, &[2, 2, 7, 7][..], &[0, 1][..]));
    let whole = Source::open(folder.path(), &Options { only_tested: true, ..Options::default() }).unwrap();
    assert_eq!(whole.load(Split::Test, None).unwrap().count(), 10);
}

#[test]
fn nothing_is_resized_or_rounded_unless_asked() {
    let large = encoded(RgbImage::from_pixel(16, 8, Rgb([200, 100, 0])), Jpeg);
    let folder = folder_of(&[("train/a/1.png", grey(7)), ("test/a/large.jpeg", large)]);
    assert_refused(&folder, &Options::default(), "large.jpeg: is 8 high and 16 wide");
    let [_, test] = read(&folder, &Options { shape: Some(Shape::new(3, 1, 1)), ..Options::default() }).unwrap();
    assert!(test.pixels().iter().zip([200, 100, 0]).all(|(found, made)| found.abs_diff(made) <= 2), "{test:?}");

    let deep = |value: u16| encoded(ImageBuffer::<Luma<u16>, _>::from_pixel(2, 1, Luma([value])), Png);
    let folder = folder_of(&[("train/a/1.png", deep(3 * 257)), ("test/a/deep.png", deep(1000))]);
    assert_refused(&folder, &Options::default(), "deep.png: has 16 bits");
    let [train, test] = read(&folder, &Options { values: Some(Values::Rounded), ..Options::default() }).unwrap();
    assert_eq!((train.pixels(), test.pixels()), (&[3, 3][..], &[4, 4][..]));
}

#[test]
fn a_faulty_picture_or_folder_is_named() {
    let (jpeg, png) = (encoded(noisy(), Jpeg), encoded(noisy(), Png));
    let mut vast = jpeg.clone();
    let frame = vast.windows(2).position(|pair| pair == [0xff, 0xc0]).unwrap();
    vast[frame + 5..frame + 9].fill(0x3f);
    for (name, content, finding) in [
        ("test/a/x.jpg", &jpeg[..jpeg.len() - 20], "x.jpg: is cut off"),
        ("test/a/x.png", &png[..png.len() / 2], "x.png: is cut off"),
        ("test/a/x.jpg", &vast, "16191×16191, past the limit"),
        ("test/a/x.jpg", b"<html>", "x.jpg: is a web page"),
        ("test/a/x.bmp", b"BM", "x.bmp: is cut off"),
        ("test/a/x.gif", b"GIF89a", "x.gif: is not PNG, JPEG"),
        ("test/b/x.png", &png, "b: is not among the classes"),
        ("test/x.png", &png, "x.png: is in no class's folder"),
        ("train/b/notes.txt", b"", "b: holds no pictures"),
    ] {
        let folder = folder_of(&[("train/a/1.png", &png[..]), ("test/a/1.png", &png), (name, content)]);
        assert_refused(&folder, &Options::default(), finding);
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_picture_never_panics_and_a_png_is_never_misread(changes in mutations(), is_png: bool) {
        let planes = |file: &[u8]| Picture::decode(file, false).map(|picture| {
            let mut planes = vec![0; 3 * 16 * 16];
            picture.draw(Shape::new(3, 16, 16), &mut planes);
            planes
        });
        let file = encoded(noisy(), if is_png { Png } else { Jpeg });
        // JPEG has no checksum, so damage to one can pass for another picture.
        if let (Ok(found), true) = (planes(&mutated(file.clone(), &changes)), is_png) {
            prop_assert_eq!(Ok(found), planes(&file));
        }
    }
}
