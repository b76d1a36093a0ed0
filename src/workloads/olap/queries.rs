//! The benchmark's queries.

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::settings::{Form, expected};
use crate::ssb::key_to;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Revenue,
    /// The price times the discount.
    Discounted,
    Profit,
}

impl Measure {
    pub fn name(self) -> &'static str {
        if self == Self::Profit { "profit" } else { "revenue" }
    }

    pub fn columns(self) -> [&'static str; 2] {
        match self {
            Self::Revenue => ["lo_revenue"; 2],
            Self::Discounted => ["lo_extendedprice", "lo_discount"],
            Self::Profit => ["lo_revenue", "lo_supplycost"],
        }
    }

    #[inline(always)]
    pub fn of(self, a: i32, b: i32) -> i64 {
        match self {
            Self::Revenue => a.into(),
            Self::Discounted => i64::from(a) * i64::from(b),
            Self::Profit => i64::from(a) - i64::from(b),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Query {
    pub name: &'static str,
    pub measure: Measure,
    pub groups: &'static [&'static str],
    /// The most selective first. Each is a column and a value, a range `a..b`, or a choice `a|b`.
    pub filters: &'static [(&'static str, &'static str)],
}

const fn query(
    name: &'static str,
    measure: Measure,
    groups: &'static [&'static str],
    filters: &'static [(&'static str, &'static str)],
) -> Query {
    Query { name, measure, groups, filters }
}

const BRANDS: &[&str] = &["d_year", "p_brand1"];
const CITIES: &[&str] = &["c_city", "s_city", "d_year"];
const TWO_CITIES: &str = "UNITED KI1|UNITED KI5";
const TWO_MAKERS: (&str, &str) = ("p_mfgr", "MFGR#1|MFGR#2");
const SIX_YEARS: (&str, &str) = ("d_year", "1992..1997");
const TWO_YEARS: (&str, &str) = ("d_year", "1997..1998");

#[rustfmt::skip]
pub const ALL: [Query; 13] = {
    use Measure::*;
    [
        query("1.1", Discounted, &[], &[("d_year", "1993"), ("lo_discount", "1..3"), ("lo_quantity", "-2147483648..24")]),
        query("1.2", Discounted, &[], &[("d_yearmonthnum", "199401"), ("lo_quantity", "26..35"), ("lo_discount", "4..6")]),
        query("1.3", Discounted, &[], &[("d_weeknuminyear", "6"), ("d_year", "1994"), ("lo_quantity", "26..35"), ("lo_discount", "5..7")]),
        query("2.1", Revenue, BRANDS, &[("p_category", "MFGR#12"), ("s_region", "AMERICA")]),
        query("2.2", Revenue, BRANDS, &[("p_brand1", "MFGR#2221..MFGR#2228"), ("s_region", "ASIA")]),
        query("2.3", Revenue, BRANDS, &[("p_brand1", "MFGR#2221"), ("s_region", "EUROPE")]),
        query("3.1", Revenue, &["c_nation", "s_nation", "d_year"], &[("s_region", "ASIA"), ("c_region", "ASIA"), SIX_YEARS]),
        query("3.2", Revenue, CITIES, &[("s_nation", "UNITED STATES"), ("c_nation", "UNITED STATES"), SIX_YEARS]),
        query("3.3", Revenue, CITIES, &[("s_city", TWO_CITIES), ("c_city", TWO_CITIES), SIX_YEARS]),
        query("3.4", Revenue, CITIES, &[("s_city", TWO_CITIES), ("c_city", TWO_CITIES), ("d_yearmonth", "Dec1997")]),
        query("4.1", Profit, &["d_year", "c_nation"], &[("s_region", "AMERICA"), ("c_region", "AMERICA"), TWO_MAKERS]),
        query("4.2", Profit, &["d_year", "s_nation", "p_category"], &[("s_region", "AMERICA"), ("c_region", "AMERICA"), TWO_YEARS, TWO_MAKERS]),
        query("4.3", Profit, &["d_year", "s_city", "p_brand1"], &[("s_nation", "UNITED STATES"), ("p_category", "MFGR#14"), ("c_region", "AMERICA"), TWO_YEARS]),
    ]
};

impl Query {
    /// All that it reads: the facts' in the order of their use, and then the dimensions'.
    pub fn columns(self) -> Vec<&'static str> {
        let named = || self.filters.iter().map(|filter| filter.0).chain(self.groups.iter().copied());
        let of_facts = named().map(|name| key_to(name).unwrap_or(name)).chain(self.measure.columns());
        Vec::from_iter(IndexSet::<&str>::from_iter(of_facts.chain(named())))
    }
}

impl Default for Query {
    fn default() -> Self {
        ALL[3]
    }
}

impl Serialize for Query {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Query {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = match <Form>::deserialize(from)? {
            Form::Text(name) => name,
            other => other.number().unwrap_or_default().to_string(),
        };
        let known = ALL.into_iter().find(|query| query.name == name.trim_start_matches(['q', 'Q']));
        known.ok_or_else(|| expected(&format!("one of {}", ALL.map(|query| query.name).join(", "))))
    }
}
