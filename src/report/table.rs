//! A table of text, and its forms for the terminal, Markdown and LaTeX.

use unicode_width::UnicodeWidthStr;

use super::palette::Style;
use crate::analysis::Verdict;

pub const LATEX_HEADER: &str =
    "% Needs \\usepackage{array,booktabs,longtable}. For Chinese names, use XeLaTeX with xeCJK.\n\n";

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    pub notes: Vec<String>,
    /// Whether the first column names runs of rows, and so is shown once for each run.
    pub grouped: bool,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub heading: String,
    pub numeric: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cell {
    pub text: String,
    /// Small print under the text, a line each.
    pub details: Vec<String>,
    pub device: Option<Style>,
    pub verdict: Option<Verdict>,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Cell {
    pub fn with(mut self, detail: impl Into<String>) -> Self {
        self.details.extend(Some(detail.into()).filter(|detail| !detail.is_empty()));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.details.is_empty() && self.verdict.is_none()
    }

    /// The whole cell on one line.
    fn flat(&self) -> String {
        let text = self.verdict.map_or_else(|| self.text.clone(), Verdict::words);
        one_line(&if self.details.is_empty() { text } else { format!("{text} ({})", self.details.join("; ")) })
    }
}

impl Table {
    pub fn new(title: &str, text_columns: &[&str], numeric_columns: &[&str]) -> Self {
        let column = |numeric| move |heading: &&str| Column { heading: (*heading).to_owned(), numeric };
        let columns = text_columns.iter().map(column(false)).chain(numeric_columns.iter().map(column(true))).collect();
        Self { title: title.to_owned(), columns, ..Self::default() }
    }

    pub fn grouped(self) -> Self {
        Self { grouped: true, ..self }
    }

    /// A short row is filled up with empty cells.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut row: Vec<Cell> = cells.into_iter().collect();
        row.resize(self.columns.len(), Cell::default());
        self.rows.push(row);
    }

    pub fn without_empty_columns(mut self) -> Self {
        for at in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[at].is_empty()) {
                self.columns.remove(at);
                self.rows.iter_mut().for_each(|row| drop(row.remove(at)));
            }
        }
        self
    }

    /// A table of sentences, which a narrow screen stacks in one column.
    pub fn is_prose(&self) -> bool {
        self.columns.iter().all(|column| !column.numeric)
    }

    /// Runs of rows with the same first cell.
    pub fn runs(&self) -> impl Iterator<Item = &[Vec<Cell>]> {
        self.rows.chunk_by(|above, below| !self.grouped || above.first() == below.first())
    }

    /// A row, or the columns, without the one that names the runs.
    pub fn ungrouped<'a, T>(&self, items: &'a [T]) -> &'a [T] {
        &items[usize::from(self.grouped)..]
    }

    pub fn plain(&self) -> String {
        let mut lines = vec![self.columns.iter().map(|column| one_line(&column.heading)).collect::<Vec<_>>()];
        for (at, row) in self.runs().flat_map(|run| run.iter().enumerate()) {
            let repeats = |column| self.grouped && column == 0 && at > 0;
            lines.push(
                row.iter()
                    .enumerate()
                    .map(|(column, cell)| if repeats(column) { String::new() } else { cell.flat() })
                    .collect(),
            );
        }
        let widths: Vec<usize> =
            (0..self.columns.len()).map(|at| lines.iter().map(|line| line[at].width()).max().unwrap_or(0)).collect();
        let aligned = |line: &Vec<String>| {
            let cells = line.iter().zip(&widths).zip(&self.columns).map(|((text, width), column)| {
                let padding = " ".repeat(width - text.width());
                if column.numeric { padding + text } else { format!("{text}{padding}") }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        lines.iter().map(aligned).chain(self.notes.iter().map(|note| one_line(note))).map(|line| line + "\n").collect()
    }

    pub fn markdown(&self) -> String {
        let [header, rows] = self.lines(escape_markdown, |cells| format!("| {} |\n", cells.join(" | ")));
        let rule: String = self.columns.iter().map(|column| if column.numeric { "--:|" } else { "---|" }).collect();
        let notes: String = self.notes.iter().map(|note| format!("\n{}\n", escape_markdown(note))).collect();
        format!("## {}\n\n{header}|{rule}\n{rows}{notes}", escape_markdown(&self.title))
    }

    pub fn latex(&self) -> String {
        let [header, rows] = self.lines(escape_latex, |cells| format!("{} \\\\\n", cells.join(" & ")));
        // Paragraph columns, since a cell with its small print is too long for one line.
        let width = format!(
            ">{{\\raggedright\\arraybackslash}}p{{\\dimexpr{:.3}\\linewidth-2\\tabcolsep}}",
            0.999 / self.columns.len() as f64
        );
        let notes: String = self.notes.iter().map(|note| escape_latex(note) + "\\par\n").collect();
        format!(
            "{{\\footnotesize\n\\begin{{longtable}}{{*{{{}}}{{{width}}}}}\n\\caption{{{}}} \\\\\n\\toprule\n\
             {header}\\midrule\n\\endhead\n{rows}\\bottomrule\n\\end{{longtable}}\n{notes}}}\n",
            self.columns.len(),
            escape_latex(&self.title),
        )
    }

    /// The header's line, and the rows' lines.
    fn lines(&self, escape: fn(&str) -> String, line: fn(Vec<String>) -> String) -> [String; 2] {
        let header = line(self.columns.iter().map(|column| escape(&column.heading)).collect());
        [header, self.rows.iter().map(|row| line(row.iter().map(|cell| escape(&cell.flat())).collect())).collect()]
    }
}

/// Control characters would break a row, steer a terminal, or make an SVG file invalid.
pub fn one_line(text: &str) -> String {
    text.replace(|character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'), " ")
}

fn escape_markdown(text: &str) -> String {
    let escape = |character| match character {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => format!("\\{character}"),
        _ => character.to_string(),
    };
    one_line(text).chars().map(escape).collect()
}

fn escape_latex(text: &str) -> String {
    let escape = |character| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        // After the `\\` that ends a row, these would be read as its options.
        '[' | ']' | '*' => format!("{{{character}}}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        // A swept case's name has no spaces to break at.
        '=' => r"=\allowbreak{}".to_owned(),
        '×' => r"$\times$".to_owned(),
        '−' => "$-$".to_owned(),
        'µ' => r"$\mu$".to_owned(),
        '→' => r"$\rightarrow$".to_owned(),
        '†' => r"\dag{}".to_owned(),
        _ => character.to_string(),
    };
    one_line(text).chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(name: &str) -> Table {
        let mut table = Table::new("Times", &["Case"], &["Time"]);
        table.push([name.into(), Cell::from("2×").with("5 µs")]);
        table
    }

    #[test]
    fn markup_in_a_name_stays_text() {
        let table = table("[<b>|\\input{x}_\n%");
        assert!(table.markdown().contains(r"| \[&lt;b&gt;\|\\input{x}\_ % | 2× (5 µs) |"));
        let row = r"{[}\textless{}b\textgreater{}\textbar{}\textbackslash{}input\{x\}\_ \% & 2$\times$ (5 $\mu$s) \\";
        assert!(table.latex().contains(row));
    }

    #[test]
    fn wide_characters_line_up_and_escapes_do_not_reach_the_terminal() {
        assert_eq!(table("卷积\x1b网").plain(), "Case          Time\n卷积 网  2× (5 µs)\n");
    }
}
