//! The functions that SQL writes with keywords, and casts.

use sqlparser::ast::{self, AccessExpr, CastKind, CeilFloorKind, DataType, Expr as Sql, Subscript, TrimWhereField};

use super::reader::Reader;
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::functions::rewrites::date;
use crate::query::scalars::casts::{Cast, TO_CONDITION, TO_INTEGER, TO_NUMBER, TO_TEXT, TO_TIME};

/// DuckDB's `DECIMAL` has so many where it names none.
const DEFAULT_DECIMALS: f64 = 3.0;
const NO_FIELD: &CeilFloorKind = &CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);

impl Reader {
    pub(super) fn keyword_form(&self, sql: &Sql) -> Result<Expr, QueryError> {
        match sql {
            Sql::Cast { kind, expr, data_type, format: None } => {
                let is_lenient = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                self.cast(self.convert(expr)?, data_type, is_lenient)
            }
            Sql::TypedString(typed) => self.cast(self.literal(&typed.value)?, &typed.data_type, false),
            Sql::Floor { expr, field } if field == NO_FIELD => self.call_with("floor", [&**expr]),
            Sql::Ceil { expr, field } if field == NO_FIELD => self.call_with("ceil", [&**expr]),
            Sql::Extract { field, expr, .. } => {
                let time = self.convert(expr)?;
                let part = Op::Text(field.to_string().trim_matches('\'').to_owned());
                self.scalar("date_part", vec![Expr::at(time.0.place.clone(), part, []), time])
            }
            Sql::Position { expr, r#in } => self.call_with("strpos", [&**r#in, expr]),
            Sql::Substring { expr, substring_from: Some(start), substring_for, .. } => {
                self.call_with("substring", [&**expr, start].into_iter().chain(substring_for.as_deref()))
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.call_with(name, [&**expr].into_iter().chain(characters))
            }
            Sql::CompoundFieldAccess { root, access_chain }
                if let [AccessExpr::Subscript(Subscript::Index { index })] = &access_chain[..] =>
            {
                self.call_with("list_extract", [&**root, index])
            }
            Sql::AtTimeZone { timestamp, .. } => {
                let problem = "AT TIME ZONE is not supported; --time-zone sets the zone in which times are taken apart";
                Err(self.convert(timestamp)?.invalid(problem))
            }
            other => Err(self.unsupported(other, self.place(ast::Spanned::span(other).start))),
        }
    }

    /// An integer of any width is taken to be wide enough, and a `FLOAT` to be a double.
    fn cast(&self, operand: Expr, target: &DataType, is_lenient: bool) -> Result<Expr, QueryError> {
        let written = target.to_string().to_lowercase();
        let name = written.split([' ', '(']).next().unwrap_or_default();
        let through = |cast: &'static Cast| {
            Expr::new(Op::Cast(if is_lenient { &cast.lenient } else { &cast.strict }), [operand.clone()])
        };
        match (name.strip_prefix('u').unwrap_or(name), target) {
            ("double" | "float" | "float4" | "float8" | "real", _) => Ok(through(&TO_NUMBER)),
            ("tinyint" | "smallint" | "int" | "integer" | "bigint" | "hugeint" | "long", _) => Ok(through(&TO_INTEGER)),
            ("int2" | "int4" | "int8" | "int16" | "int32" | "int64" | "int128", _) => Ok(through(&TO_INTEGER)),
            ("boolean" | "bool", _) => Ok(through(&TO_CONDITION)),
            ("varchar" | "text" | "string" | "char", _) => Ok(through(&TO_TEXT)),
            ("timestamp" | "timestamptz" | "timestamp_ns" | "datetime", _) => Ok(through(&TO_TIME)),
            ("date", _) => Ok(date(&through(&TO_TIME))),
            (_, DataType::Decimal(size) | DataType::Numeric(size)) => {
                let decimals = match size {
                    ast::ExactNumberInfo::None => DEFAULT_DECIMALS,
                    ast::ExactNumberInfo::Precision(_) => 0.0,
                    ast::ExactNumberInfo::PrecisionAndScale(_, scale) => *scale as f64,
                };
                self.scalar("round", vec![through(&TO_NUMBER), decimals.into()])
            }
            ("time", _) => Err(operand.invalid("a time of day is no type here; hour(t) and minute(t) give its parts")),
            _ => Err(self.unsupported(format!("a cast to {target}"), operand.0.place.clone())),
        }
    }
}
