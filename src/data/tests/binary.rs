//! IDX and CIFAR-10 folders.

use proptest::prelude::*;

use super::*;
use crate::data::Shape;
use crate::data::fixtures::{folder_of, gzip, idx};
use crate::testing::{mutated, mutations, seeded};

/// Two images of 2×3 pixels in each split. `pattern` has places for the split, the content and the rank.
fn idx_files(pattern: &str, test: &str, packed: bool) -> Vec<(String, Vec<u8>)> {
    let files = [("train", 0), (test, 100)].into_iter().flat_map(|(split, first)| {
        let images = idx(&[2, 2, 3], &Vec::from_iter(first..first + 12));
        [("images", "3", images), ("labels", "1", idx(&[2], &[1, 26]))].map(|(content, rank, file)| {
            let name = pattern.replace("SPLIT", split).replace("CONTENT", content).replace("RANK", rank);
            (name, if packed { gzip(&file) } else { file })
        })
    });
    files.collect()
}

const PLAIN: &str = "SPLIT-CONTENT-idxRANK-ubyte";

#[test]
fn idx_folders_in_every_usual_layout_read_alike() {
    let clean = read(folder_of(&idx_files(PLAIN, "t10k", false)), &Options::default()).unwrap();
    assert_eq!(
        (clean[0].image(1), clean[1].image(0)),
        (&[6, 7, 8, 9, 10, 11][..], &[100, 101, 102, 103, 104, 105][..])
    );
    let torchvision = [
        idx_files(&format!("MNIST/raw/{PLAIN}"), "t10k", false),
        idx_files(&format!("MNIST/raw/{PLAIN}.gz"), "t10k", true),
    ];
    let kaggle = [
        idx_files("SPLIT-CONTENT.idxRANK-ubyte", "t10k", false),
        idx_files(&format!("{PLAIN}/{PLAIN}"), "t10k", false),
    ];
    for files in [
        idx_files(&format!("{PLAIN}.gz"), "t10k", true),
        idx_files(&format!("{PLAIN}.gz"), "t10k", false),
        idx_files(PLAIN, "test", true),
        idx_files(&format!("raw/kmnist-{PLAIN}.gz"), "t10k", true),
        idx_files(&format!("{PLAIN}/{PLAIN}"), "t10k", false),
        torchvision.concat(),
        kaggle.concat(),
    ] {
        assert_eq!(read(folder_of(&files), &Options::default()).as_ref(), Ok(&clean), "{}", files[0].0);
    }
}

#[test]
fn emnist_is_turned_upright_and_its_letters_count_from_zero() {
    let sets = ["digits", "letters"].map(|set| idx_files(&format!("gzip/emnist-{set}-{PLAIN}.gz"), "test", true));
    let folder = folder_of(&sets.concat());
    assert_refused(&folder, &Options::default(), "holds 2 sets; name one");

    let [digits, letters] = sets.map(|files| folder.path().join(&files[0].0));
    let [train, _] = read(&letters, &Options::default()).unwrap();
    assert_eq!((train.shape(), train.image(0)), (Shape::new(1, 3, 2), &[0, 3, 1, 4, 2, 5][..]));
    assert_eq!((train.labels(), train.class_name(25).as_str()), (&[0, 25][..], "Z"));
    let [train, _] = read(&digits, &Options { transpose: Some(false), ..Options::default() }).unwrap();
    assert_eq!((train.labels(), train.image(0)), (&[1, 26][..], &[0, 1, 2, 3, 4, 5][..]));
}

#[test]
fn a_folder_that_is_not_a_whole_set_says_what_it_lacks() {
    let usual = Options::default();
    assert_refused(folder_of(&idx_files(PLAIN, "t10k", false)[..3]), &usual, "neither t10k-labels-idx1-ubyte nor");
    assert_refused(folder_of(&[("mnist.zip", "PK")]), &usual, "unpack mnist.zip");
    assert_refused(folder_of(&[("cifar-10-batches-py/data_batch_1", "")]), &usual, "its binary version");
    let held_out = Options { test_fraction: Some(0.5), ..usual };
    assert_refused(folder_of(&idx_files(PLAIN, "t10k", false)), &held_out, "takes no `test_fraction`");
}

/// Red, green and blue are the label plus 10, 20 and 30.
fn cifar_batch(labels: &[u8]) -> Vec<u8> {
    labels
        .iter()
        .flat_map(|&label| [vec![label], [10, 20, 30].map(|base| [base + label; 1024]).concat()].concat())
        .collect()
}

#[test]
fn cifar_batches_are_joined_in_order() {
    let files = [("data_batch_1", &[3, 9][..]), ("data_batch_2", &[0, 1]), ("test_batch", &[5])];
    let folder =
        folder_of(&files.map(|(name, labels)| (format!("cifar-10-batches-bin/{name}.bin"), cifar_batch(labels))));
    let source = Source::open(folder.path(), &Options::default()).unwrap();
    let train = source.load(Split::Train, Some(3)).unwrap();
    assert_eq!((train.shape(), train.labels()), (Shape::new(3, 32, 32), &[3, 9, 0][..]));
    assert_eq!([0, 1023, 1024, 3071].map(|at| train.image(1)[at]), [19, 19, 29, 39]);
    assert_eq!((source.load(Split::Test, None).unwrap().labels(), train.class_name(3).as_str()), (&[5][..], "cat"));
    assert!(source.remarks().warnings[0].contains("only 2 of"));
}

#[test]
fn a_faulty_cifar_batch_is_named() {
    for (name, content, finding) in [
        ("data_batch_1.bin", cifar_batch(&[1, 2])[..5000].to_vec(), "data_batch_1.bin: has 5000 bytes"),
        ("data_batch_1.bin", cifar_batch(&[1, 10]), "image 2 has the label 10"),
        ("data_batch_1.bin", b"<html>Not found".to_vec(), "is a web page"),
        ("data_batch_2.bin", cifar_batch(&[1]), "data_batch_1.bin: cannot be read"),
    ] {
        let folder = folder_of(&[(name, content), ("test_batch.bin", cifar_batch(&[0]))]);
        assert_refused(&folder, &Options::default(), finding);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_damaged_cifar_batch_is_refused_or_read_as_it_stands(changes in mutations()) {
        let file = mutated(cifar_batch(&[4, 2]), &changes);
        match read(folder_of(&[("data_batch_1.bin", &file), ("test_batch.bin", &file)]), &Options::default()) {
            Ok([train, _]) => prop_assert_eq!(train.pixels(), file.chunks(3073).flat_map(|record| record[1..].to_vec()).collect::<Vec<_>>()),
            Err(fault) => prop_assert!(fault.to_string().contains("data_batch_1.bin: ")),
        }
    }
}
