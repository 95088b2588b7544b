//! The rows in a checkpoint, under the rules of [`stored`](super::stored).

use geomon::{Datum, Kind, Tick};
use minicbor::{Decode, Encode};

/// Some rows, in tick order.
#[derive(Debug, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Rows {
    #[n(0)]
    pub ticks: Vec<Tick>,
    #[n(1)]
    pub sites: Sites,
    #[n(2)]
    pub keys: Option<Vec<String>>,
    #[n(3)]
    pub columns: Vec<Column>,
    /// From and until which tick a silent input was not waited for.
    #[n(4)]
    pub assumed: Option<(Tick, Tick)>,
}

#[derive(Debug, Encode, Decode)]
pub(crate) enum Sites {
    #[n(0)]
    Numbers(#[n(0)] Vec<u64>),
    #[n(1)]
    Names(#[n(0)] Vec<String>),
    /// Each row's place among the sites, and each site's id and name.
    #[n(2)]
    Inputs {
        #[n(0)]
        codes: Vec<u32>,
        #[n(1)]
        sites: Vec<(u64, String)>,
    },
}

#[derive(Debug, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Column {
    #[n(0)]
    pub name: String,
    /// A [`kind_name`].
    #[n(1)]
    pub kind: String,
    #[n(2)]
    pub cells: Cells,
}

/// NULL is NaN, the empty text or the empty list.
#[derive(Debug, Encode, Decode)]
pub(crate) enum Cells {
    #[n(0)]
    Numbers(#[n(0)] Vec<f64>),
    #[n(1)]
    Texts(#[n(0)] Vec<String>),
    #[n(2)]
    Lists(#[n(0)] Vec<Vec<String>>),
    #[n(3)]
    Datums(#[n(0)] Vec<StoredDatum>),
}

/// The integers are 128 bits wide, most significant byte first.
#[derive(Debug, Encode, Decode)]
pub(crate) enum StoredDatum {
    #[n(0)]
    Null,
    #[n(1)]
    Number(#[n(0)] f64),
    #[n(2)]
    Integer(#[cbor(n(0), with = "minicbor::bytes")] [u8; 16]),
    #[n(3)]
    Time(#[cbor(n(0), with = "minicbor::bytes")] [u8; 16]),
    #[n(4)]
    Text(#[n(0)] String),
}

impl From<Datum<'_>> for StoredDatum {
    fn from(datum: Datum) -> Self {
        match datum {
            Datum::Null => Self::Null,
            Datum::Number(number) => Self::Number(number),
            Datum::Integer(integer) => Self::Integer(integer.to_be_bytes()),
            Datum::Time(nanos) => Self::Time(nanos.to_be_bytes()),
            Datum::Text(text) => Self::Text(text.to_owned()),
            _ => unreachable!("no source gives any other kind of cell"),
        }
    }
}

impl StoredDatum {
    pub(crate) fn get(&self) -> Datum<'_> {
        match self {
            Self::Null => Datum::Null,
            Self::Number(number) => Datum::Number(*number),
            Self::Integer(bytes) => Datum::Integer(i128::from_be_bytes(*bytes)),
            Self::Time(bytes) => Datum::Time(i128::from_be_bytes(*bytes)),
            Self::Text(text) => Datum::Text(text),
        }
    }
}

/// How a column was read.
pub(crate) fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Number => "number",
        Kind::Flag => "flag",
        Kind::Text => "text",
        Kind::List => "list",
        Kind::Any => "any",
        Kind::Exact => "exact",
        Kind::Time => "time",
        _ => unreachable!("no source gives any other kind of column"),
    }
}
