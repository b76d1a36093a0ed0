//! What the option line and version 2's keywords say about the numbers.

use num_complex::Complex64;

const MOST_PORTS: usize = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    S,
    Y,
    Z,
    H,
    G,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    MagnitudeAngle,
    DecibelAngle,
    RealImaginary,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Full,
    Lower,
    Upper,
}

#[derive(Debug, Default)]
pub struct Header {
    pub is_version_2: bool,
    /// Hertz in the unit of frequency. It is set by the option line, of which only the first counts.
    pub unit: Option<f64>,
    pub kind: Kind,
    notation: Notation,
    pub ports: Option<usize>,
    pub frequencies: Option<usize>,
    /// The option line's, and those of `[Reference]`.
    resistances: Vec<Complex64>,
    pub references: Option<Vec<Complex64>>,
    pub part: Part,
    /// Whether a two-port's 12 comes before its 21.
    is_by_row: Option<bool>,
}

impl Header {
    /// `line` is in lower case, without its `#`.
    pub fn read_options(&mut self, line: &str) -> Result<(), String> {
        let (mut unit, mut words) = (1e9, line.split_whitespace().peekable());
        while let Some(word) = words.next() {
            match word {
                "hz" => unit = 1.0,
                "khz" => unit = 1e3,
                "mhz" => unit = 1e6,
                "ghz" => unit = 1e9,
                "thz" => unit = 1e12,
                "s" => self.kind = Kind::S,
                "y" => self.kind = Kind::Y,
                "z" => self.kind = Kind::Z,
                "h" => self.kind = Kind::H,
                "g" => self.kind = Kind::G,
                "ma" => self.notation = Notation::MagnitudeAngle,
                "db" => self.notation = Notation::DecibelAngle,
                "ri" => self.notation = Notation::RealImaginary,
                "r" => {
                    self.resistances.push(ohms(words.next().unwrap_or_default())?);
                    self.resistances
                        .extend(std::iter::from_fn(|| ohms(words.next_if(|word| ohms(word).is_ok())?).ok()));
                }
                _ => {
                    return Err(format!(
                        "`{}` is no unit, format or kind of parameter that we convert; export S, Y, Z, H or G as MA, DB or RI",
                        word.to_uppercase()
                    ));
                }
            }
        }
        self.unit = Some(unit);
        Ok(())
    }

    /// Both are in lower case.
    pub fn read_keyword(&mut self, keyword: &str, value: &str) -> Result<(), String> {
        let count = || value.parse::<usize>().map_err(|_| format!("[{keyword}] needs a whole number; mend it"));
        match (keyword, value) {
            ("version", _) if value.starts_with('2') => self.is_version_2 = true,
            ("number of ports", _) => self.ports = Some(count()?),
            ("number of frequencies", _) => self.frequencies = Some(count()?),
            ("number of noise frequencies", _) => {}
            ("two-port data order", "12_21" | "21_12") => self.is_by_row = Some(value == "12_21"),
            ("matrix format", "full") => self.part = Part::Full,
            ("matrix format", "lower") => self.part = Part::Lower,
            ("matrix format", "upper") => self.part = Part::Upper,
            ("reference", _) => self.read_references(value)?,
            ("mixed-mode order", _) => {
                return Err("mixed-mode parameters are not converted; export single-ended ones".into());
            }
            _ => return Err(format!("`[{keyword}] {value}` is not read; export plain Touchstone 1 or 2")),
        }
        Ok(())
    }

    pub fn read_references(&mut self, line: &str) -> Result<(), String> {
        let values: Result<Vec<_>, _> = line.split_whitespace().map(ohms).collect();
        self.references.get_or_insert_default().extend(values?);
        Ok(())
    }

    /// Each port's reference impedance, once the header is whole and fits together.
    pub fn port_references(&self) -> Result<Vec<Complex64>, String> {
        let ports = self
            .ports
            .ok_or("the number of ports is not given; name the file like `.s2p`, or add [Number of Ports]")?;
        let references = match self.references.as_ref().unwrap_or(&self.resistances)[..] {
            _ if !(1..=MOST_PORTS).contains(&ports) => {
                return Err(format!("{ports} ports are given; 1 to {MOST_PORTS} are read"));
            }
            [] => vec![50.0.into(); ports],
            [all] if self.references.is_none() => vec![all; ports],
            ref each if each.len() == ports => each.into(),
            ref each => {
                return Err(format!("{} reference impedances are given for {ports} ports; give one each", each.len()));
            }
        };
        let fault = match self.kind {
            _ if self.unit.is_none() => {
                "numbers come before the option line; add one, such as `# GHz S MA R 50`".into()
            }
            _ if self.is_version_2 && ports == 2 && self.part == Part::Full && self.is_by_row.is_none() => {
                "a two-port needs [Two-Port Data Order]; add it, as 12_21 or 21_12".into()
            }
            kind @ (Kind::H | Kind::G) if ports != 2 => {
                format!("{kind:?}-parameters are converted only for two ports; export S")
            }
            kind if kind != Kind::S && references.iter().any(|ohms| ohms.im != 0.0) => {
                format!("{kind:?}-parameters with a complex reference are not converted; export S")
            }
            _ => return Ok(references),
        };
        Err(fault)
    }

    /// The row and column of each value, in the file's order.
    pub fn places(&self, ports: usize) -> Vec<(usize, usize)> {
        let all = (0..ports).flat_map(|row| (0..ports).map(move |column| (row, column)));
        match self.part {
            Part::Full if ports == 2 && self.is_by_row != Some(true) => {
                all.map(|(row, column)| (column, row)).collect()
            }
            Part::Full => all.collect(),
            Part::Lower => all.filter(|(row, column)| column <= row).collect(),
            Part::Upper => all.filter(|(row, column)| column >= row).collect(),
        }
    }

    pub fn value(&self, [first, second]: [f64; 2]) -> Complex64 {
        match self.notation {
            Notation::MagnitudeAngle => Complex64::from_polar(first, second.to_radians()),
            Notation::DecibelAngle => Complex64::from_polar(10f64.powf(first / 20.0), second.to_radians()),
            Notation::RealImaginary => Complex64::new(first, second),
        }
    }
}

fn ohms(word: &str) -> Result<Complex64, String> {
    let value =
        word.trim_matches(['(', ')']).parse::<Complex64>().ok().filter(|ohms| ohms.is_finite() && ohms.re > 0.0);
    value.ok_or_else(|| format!("`{word}` is no reference impedance; give ohms above 0"))
}
