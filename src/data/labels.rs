//! Labels as class numbers. Whole numbers stand for themselves where they fit the network's outputs, and other
//! labels are numbered in sorted order.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::table::cell::{self, listed, shown};
use super::{Options, classes};
use crate::sort;

const LIST_THEM: &str = "mend it, or list every class in `classes`";
const MOST_LISTED: usize = 12;

pub struct Labels {
    /// A row with no label has 0.
    pub numbers: Vec<u32>,
    /// Empty if the labels are the classes' numbers.
    pub names: Vec<String>,
}

#[derive(Default)]
pub struct Reader {
    texts: IndexSet<String>,
    /// Each row's place in `texts`.
    rows: Vec<Option<u32>>,
}

/// What is wrong, and with which label if it is a single one.
pub struct Fault {
    pub label: Option<String>,
    pub fault: String,
}

/// Each text's class, and the classes' names.
type Numbering = (Vec<u32>, Vec<String>);

fn number(text: &str) -> Option<f64> {
    cell::number(text).filter(|value| value.is_finite())
}

fn whole_number(text: &str) -> Option<u32> {
    number(text).filter(|&value| f64::from(value as u32) == value).map(|value| value as u32)
}

impl Fault {
    fn of(label: &str, fault: &str) -> Self {
        Self { label: Some(label.into()), fault: format!("the label `{}` {fault}; {LIST_THEM}", shown(label)) }
    }
}

impl Reader {
    pub fn add(&mut self, text: Option<&str>) {
        let place = text.map(cell::spaced).map(|text| {
            self.texts.get_index_of(&*text).unwrap_or_else(|| self.texts.insert_full(text.into()).0) as u32
        });
        self.rows.push(place);
    }

    pub fn is_constant(&self) -> bool {
        self.texts.len() == 1 && self.rows.len() > 1
    }

    /// The classes are those of the first rows, which are the training file's.
    pub fn finish(self, first_rows: usize, options: &Options) -> Result<Labels, Fault> {
        let trained = options.trained.as_ref().map(|schema| &schema.classes);
        let (numbers, names) = match (&options.classes, trained) {
            (Some(names), _) => (self.by_list(names, "`classes`")?, names.clone()),
            (None, Some(names)) if !names.is_empty() => (self.by_list(names, "the weights' classes")?, names.clone()),
            _ => {
                let known = self.rows[..first_rows].iter().flatten().max().map_or(0, |&last| last as usize + 1);
                // Weights that were trained on the labels as they are need them so again.
                self.by_themselves(known, options.outputs.filter(|_| trained.is_none()))?
            }
        };
        Ok(Labels {
            numbers: self.rows.iter().map(|row| row.map_or(0, |place| numbers[place as usize])).collect(),
            names,
        })
    }

    /// The list has the labels themselves, or else names for labels that are numbers.
    fn by_list(&self, names: &[String], list: &str) -> Result<Vec<u32>, Fault> {
        let places: HashMap<_, u32> = names.iter().map(|name| cell::spaced(name)).zip(0..).collect();
        // Tools change the case of True and False, and the test file of UCI's census table ends its rows with a stop.
        let loosely = |text: &str| {
            let is_alike = |name: &String| name.eq_ignore_ascii_case(text.trim_end_matches('.'));
            names.iter().position(is_alike).map(|place| place as u32)
        };
        let listed = |text: &str| {
            places.get(text).or_else(|| places.get(&*number(text)?.to_string())).copied().or_else(|| loosely(text))
        };
        let lists_labels = self.texts.iter().any(|text| listed(text).is_some());
        let class = |text: &str| {
            if lists_labels { listed(text) } else { whole_number(text).filter(|&class| (class as usize) < names.len()) }
        };
        self.texts
            .iter()
            .map(|text| class(text).ok_or_else(|| Fault::of(text, &format!("is not among {list}"))))
            .collect()
    }

    /// The first `known` texts are the training file's.
    fn by_themselves(&self, known: usize, outputs: Option<usize>) -> Result<Numbering, Fault> {
        let is_numeric = Vec::from_iter(self.texts.iter().map(|text| number(text).is_some()));
        let numeric_rows = self.rows.iter().flatten().filter(|&&place| is_numeric[place as usize]).count();
        let mut names = Vec::new();
        if 2 * numeric_rows >= self.rows.iter().flatten().count() {
            let fits =
                |text: &String| whole_number(text).filter(|&class| outputs.is_none_or(|most| (class as usize) < most));
            match self
                .texts
                .iter()
                .find(|text| if outputs.is_some() { number(text).is_none() } else { fits(text).is_none() })
            {
                Some(text) => return Err(Fault::of(text, "is no class number (0, 1, 2, …)")),
                None => match self.texts.iter().map(fits).collect() {
                    Some(classes) => return Ok((classes, names)),
                    None => names.extend(
                        self.texts.iter().take(known).filter_map(|text| number(text)).map(|value| value.to_string()),
                    ),
                },
            }
        } else {
            let mut seen = HashSet::new();
            for (text, &is_numeric) in self.texts.iter().zip(&is_numeric).take(known) {
                if is_numeric {
                    return Err(Fault::of(text, "is a number among names"));
                } else if !seen.insert(text.to_lowercase()) {
                    return Err(Fault::of(text, "differs from an earlier label only in letter case"));
                }
                names.push(text.clone());
            }
        }
        classes::sort_names(&mut names);
        names.dedup();
        let classes = self.by_list(&names, "the training labels")?;
        match outputs.filter(|&outputs| outputs < names.len()) {
            Some(outputs) => Err(self.too_many(&classes, &names, outputs)),
            None => Ok((classes, names)),
        }
    }

    /// The labels may be a quantity, or one may be a slip, so the rarest come first.
    fn too_many(&self, classes: &[u32], names: &[String], outputs: usize) -> Fault {
        let mut counts = Vec::from_iter(names.iter().map(|name| (0, name)));
        self.rows.iter().flatten().for_each(|&place| counts[classes[place as usize] as usize].0 += 1);
        sort::by_key(&mut counts, |&(rows, _)| rows);
        let counted = counts.iter().map(|(rows, name)| format!("`{}` in {rows}", shown(name)));
        let (count, are_numbers) = (names.len(), names.iter().all(|name| number(name).is_some()));
        let regress = "to predict it as a quantity, name it in `targets` in place of `label`";
        let mend = format!("mend any stray label, or give the network {count} outputs");
        let found = format!("has {count} different labels, more than the network's outputs ({outputs})");
        let fault = match (are_numbers, count > MOST_LISTED) {
            (true, true) => format!("{found}, from {} to {}; {regress}", names[0], names[count - 1]),
            (true, false) => format!("{found}, by rows {}; {mend}, or {regress}", listed(counted, MOST_LISTED)),
            (false, _) => format!("{found}, by rows {}; {mend}", listed(counted, MOST_LISTED)),
        };
        Fault { label: None, fault }
    }
}

impl Labels {
    /// What may be a slip, given the labels of the rows that have one.
    pub fn doubt(&self, rows: usize) -> Option<String> {
        const MANY: usize = 4;
        let mut counts = std::collections::BTreeMap::<u32, usize>::new();
        self.numbers[..rows].iter().for_each(|&class| *counts.entry(class).or_default() += 1);
        if self.names.is_empty() {
            let is_quantity = counts.len() > MOST_LISTED && 2 * counts.len() > rows;
            return is_quantity
                .then(|| "most labels occur once; if they are a quantity, use `targets` in place of `label`".into());
        }
        let (&lone, _) = counts.iter().find(|&(_, &count)| count == 1 && counts.len() * MANY <= rows)?;
        Some(format!("only one row has the label {:?}; check that it is no misspelling", self.names[lone as usize]))
    }
}
