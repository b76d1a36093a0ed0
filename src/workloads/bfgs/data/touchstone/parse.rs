//! A file's lines, sorted into its header, its records and the blocks that are passed over.

use num_complex::Complex64;

use super::Sweep;
use super::convert::scattering;
use super::header::{Header, Part};

/// A frequency, a noise figure, a reflection's two parts and a resistance.
const NOISE_VALUES: usize = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Block {
    #[default]
    Header,
    References,
    Information,
    Records,
    Noise,
    End,
}

#[derive(Default)]
struct Parser {
    block: Block,
    header: Header,
    /// Both are known from the first record on.
    sweep: Option<Sweep>,
    places: Vec<(usize, usize)>,
    /// The numbers so far of a record that runs over several lines.
    record: Vec<f64>,
}

/// The error is the fault and its remedy, to follow the file's name.
pub fn parse(text: &str, ports_in_name: Option<usize>) -> Result<Sweep, String> {
    let mut parser = Parser::default();
    parser.header.ports = ports_in_name;
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('!').next().unwrap_or_default().trim().to_lowercase();
        if !line.is_empty() {
            parser.read_line(&line).map_err(|fault| format!("line {number}: {fault}"))?;
        }
    }
    let sweep = parser.sweep.ok_or("holds no network data; use another file")?;
    match parser.header.frequencies {
        _ if !parser.record.is_empty() => Err("ends within a frequency's data; get the whole file".into()),
        Some(promised) if promised != sweep.hertz.len() => {
            Err(format!("promises {promised} frequencies, but holds {}; get the whole file", sweep.hertz.len()))
        }
        _ => Ok(sweep),
    }
}

impl Parser {
    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let keyword = line.strip_prefix('[').and_then(|line| line.split_once(']'));
        let is_header = matches!(self.block, Block::Header | Block::References);
        self.block = match (self.block, keyword.map(|(keyword, value)| (keyword.trim(), value.trim()))) {
            (Block::Information, Some(("end information", _))) => Block::Header,
            (Block::Information | Block::End, _) => self.block,
            (_, Some(("begin information", _))) if is_header => Block::Information,
            (_, Some(("network data", _))) if is_header => Block::Records,
            (_, Some(("noise data", _))) => Block::Noise,
            (_, Some(("end", _))) => Block::End,
            (_, Some((keyword, value))) if is_header => {
                self.header.read_keyword(keyword, value)?;
                if keyword == "reference" { Block::References } else { Block::Header }
            }
            (_, Some((keyword, _))) => return Err(format!("[{keyword}] comes after the data has begun; move it up")),
            (_, None) if line.starts_with('#') => {
                if self.header.unit.is_none() {
                    self.header.read_options(&line[1..])?;
                }
                self.block
            }
            (Block::References, None) if self.header.references.as_ref().map(Vec::len) < self.header.ports => {
                self.header.read_references(line)?;
                Block::References
            }
            (_, None) => self.read_numbers(line)?,
        };
        Ok(())
    }

    fn read_numbers(&mut self, line: &str) -> Result<Block, String> {
        let number = |word: &str| {
            // Decibels of nothing are written `-inf`.
            let value = word.parse::<f64>().ok().filter(|&value| value < f64::INFINITY);
            value.ok_or_else(|| {
                format!(
                    "`{}` is not a number; mend it, or make it a comment with `!`",
                    word.chars().take(30).collect::<String>()
                )
            })
        };
        let numbers = line.split_whitespace().map(number).collect::<Result<Vec<_>, _>>()?;
        let Self { header, places, record, .. } = self;
        let sweep = match &mut self.sweep {
            Some(sweep) => sweep,
            empty => {
                let references = header.port_references()?;
                *places = header.places(references.len());
                empty.insert(Sweep { references, hertz: Vec::new(), parameters: Vec::new() })
            }
        };
        let (ports, unit, is_first) = (sweep.references.len(), header.unit.unwrap_or(1.0), record.is_empty());

        // Version 1 marks its noise block only by starting over at a lower frequency.
        let starts_over = ports == 2 && is_first && sweep.hertz.last().is_some_and(|&last| numbers[0] * unit <= last);
        if numbers.len() == NOISE_VALUES && (self.block == Block::Noise || (starts_over && !header.is_version_2)) {
            return Ok(Block::Noise);
        }
        if self.block == Block::Noise {
            return Err(format!("a line of noise data has {NOISE_VALUES} numbers, not {}; mend it", numbers.len()));
        }
        record.extend(&numbers);
        let (wanted, splits_a_pair) = (1 + 2 * places.len(), !header.is_version_2 && record.len() % 2 == 0);
        if record.len() > wanted || splits_a_pair {
            return Err(format!(
                "its numbers do not make up the {wanted} that a frequency has with {ports} ports; mend it, or the file's extension"
            ));
        }
        if record.len() == wanted {
            let mut matrix = vec![Complex64::ZERO; ports * ports];
            for (&(row, column), &pair) in places.iter().zip(record[1..].as_chunks().0) {
                matrix[row * ports + column] = header.value(pair);
                if header.part != Part::Full {
                    matrix[column * ports + row] = header.value(pair);
                }
            }
            // Version 1 has already divided by the reference.
            let matrix = scattering(header.kind, matrix, ports, |port| {
                if header.is_version_2 { sweep.references[port].re } else { 1.0 }
            });
            if !((record[0] * unit).is_finite() && matrix.iter().all(|value| value.is_finite())) {
                return Err(format!(
                    "these {:?}-parameters give no finite S-parameters; mend or remove them",
                    header.kind
                ));
            }
            sweep.hertz.push(record[0] * unit);
            sweep.parameters.extend(matrix);
            record.clear();
        }
        Ok(Block::Records)
    }
}
