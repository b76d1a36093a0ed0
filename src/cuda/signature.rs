//! The sizes of a kernel's parameters, against which each launch is checked.
//!
//! They are read from the cubin. The driver tells their number only by failing, which memcheck reports as an error.

use bytemuck::{Pod, pod_read_unaligned};

use crate::error::{Error, Result};
use crate::sort;

// Records in a cubin's `.nv.info.KERNEL` section, as `cuobjdump --dump-elf` names them.
const EIFMT_SVAL: u8 = 0x04;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_KPARAM_INFO_V2: u8 = 0x45;

/// `None` if the image is not an ELF file that describes this kernel.
pub fn from_cubin(cubin: &[u8], kernel: &str) -> Option<Vec<usize>> {
    let (mut records, mut parameters) = (elf_section(cubin, &format!(".nv.info.{kernel}"))?, Vec::new());
    while let [format, attribute, low, high, rest @ ..] = records {
        let length = if *format == EIFMT_SVAL { u16::from_le_bytes([*low, *high]) } else { 0 };
        let value;
        (value, records) = rest.split_at_checked(length.into())?;
        let size = match *attribute {
            EIATTR_KPARAM_INFO => read::<u32>(value, 8)? >> 18,
            EIATTR_KPARAM_INFO_V2 => read::<u16>(value, 8)?.into(),
            _ => continue,
        };
        parameters.push((read::<u16>(value, 4)?, size as usize));
    }
    sort::ascending(&mut parameters);
    Some(parameters.into_iter().map(|(_position, size)| size).collect())
}

pub fn check(kernel: &str, parameters: &[usize], arguments: impl Iterator<Item = usize> + Clone) -> Result<()> {
    let mismatch =
        |fault| Err(Error::Failed(format!("kernel `{kernel}` {fault}; make the launch match its signature")));
    if arguments.clone().count() != parameters.len() {
        return mismatch(format!("takes {} arguments, but was given {}", parameters.len(), arguments.clone().count()));
    }
    match (1..).zip(arguments.zip(parameters)).find(|(_, (given, taken))| given != *taken) {
        Some((number, (given, taken))) => mismatch(format!("takes {taken} bytes as argument {number}, not {given}")),
        None => Ok(()),
    }
}

/// The offsets are those of ELF64's file header and section headers.
fn elf_section<'a>(elf: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let table = elf.get(read::<u64>(elf, 0x28)? as usize..)?;
    let [header_size, count, names] = read::<[u16; 3]>(elf, 0x3a)?.map(usize::from);
    let section = |index: usize| {
        let header = table.get(index * header_size..)?;
        let [offset, size] = read::<[u64; 2]>(header, 0x18)?.map(|number| number as usize);
        Some((read::<u32>(header, 0)? as usize, elf.get(offset..)?.get(..size)?))
    };
    let (_, names) = section(names)?;
    let is_named =
        |at: usize| names.get(at..).and_then(|text| text.split(|&byte| byte == 0).next()) == Some(name.as_bytes());
    (0..count).filter_map(section).find(|&(at, _)| is_named(at)).map(|(_, content)| content)
}

fn read<T: Pod>(bytes: &[u8], at: usize) -> Option<T> {
    bytes.get(at..at + size_of::<T>()).map(pod_read_unaligned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::{ceiling, cubin};

    #[test]
    fn a_missing_extra_or_missized_argument_is_named() {
        let fault = |given: &[usize]| check("copy", &[8, 4], given.iter().copied()).unwrap_err().to_string();
        assert_eq!(check("copy", &[8, 4], [8, 4].into_iter()), Ok(()));
        assert!(fault(&[8]).contains("`copy` takes 2 arguments, but was given 1"));
        assert!(fault(&[8, 4, 4]).contains("but was given 3"));
        assert!(fault(&[8, 8]).contains("takes 4 bytes as argument 2, not 8"));
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_records_each_kernels_parameters() {
        for architecture in [75, 90, 120] {
            let cubin = cubin(&ceiling::program(), architecture).unwrap();
            assert_eq!(from_cubin(&cubin, "multiply_adds"), Some(vec![8, 8, 4]));
            assert_eq!(from_cubin(&cubin, "copy"), Some(vec![8, 8, 8]));
            assert_eq!(from_cubin(&cubin, "cop"), None);
        }
    }
}
