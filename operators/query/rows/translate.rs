//! Turns an expression on rows into steps, each operand in the type that its place asks for.

use unicode_normalization::UnicodeNormalization;

use super::compiler::{RowCompiler, place_in};
use super::step::{Register, Step};
use crate::geometry::{Node, Relation, Unary};
use crate::query::datum::Datum;
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::kernel::{Kernel, Operands, Output, Parameter, RowFunction, Type};
use crate::query::scalars::calendar::{self, Unit};
use crate::query::scalars::casts::{TO_CONDITION, TO_INTEGER, TO_NUMBER, TO_TEXT, TO_TIME};
use crate::query::scalars::values::{numeral, rounded};
use crate::query::scalars::{numbers, patterns};
use crate::query::table::Kind;

type Compiled = Result<Register, QueryError>;

impl RowCompiler {
    /// The register holds doubles if `wanted` is a type of doubles.
    pub(in crate::query) fn compile(&mut self, expr: &Expr, wanted: Type) -> Compiled {
        if let Some(&register) = self.compiled.get(&(expr.address(), wanted)) {
            return Ok(register);
        }
        let register = match expr.as_text() {
            Some(literal) => self.literal(expr, literal, wanted)?,
            None => self.convert(expr, wanted)?,
        };
        self.compiled.insert((expr.address(), wanted), register);
        Ok(register)
    }

    fn convert(&mut self, expr: &Expr, wanted: Type) -> Compiled {
        use Type::{Any, Condition, Exact, List, Number, Text, Time};
        let problem = match (self.types.infer(expr), wanted) {
            (_, List) if expr.gives_list() || matches!(expr.0.op, Op::Column(_)) => return self.translate(expr, List),
            (_, List) => "a list is needed here: a column of lists, string_split(x, ',') or words(x)",
            (Some(List), _) => "this is a list; list_contains, array_length and a place such as [1] read one",
            (None, _) => return self.translate(expr, wanted),
            (Some(Number), Exact | Any) if self.types.is_wide(expr) => return self.translate(expr, Exact),
            (Some(own @ (Number | Condition)), Number | Exact) | (Some(own), Any) => return self.translate(expr, own),
            (Some(own), _) if own == wanted => return self.translate(expr, own),
            (Some(Text), Time) => return self.cast(&TO_TIME.strict, expr),
            (Some(Time), Text) => return self.cast(&TO_TEXT.strict, expr),
            (Some(Text), _) => "this is text, where a number or a condition is needed: cast it, as in x::DOUBLE",
            (Some(Time), _) => "this is a time, where a number or a condition is needed: epoch(t) gives its seconds",
            (_, Text) => "this is a number or a condition, where text is needed: cast it, as in x::VARCHAR",
            (_, Time) => "this is a number or a condition, where a time is needed: to_timestamp(x) takes seconds",
            _ => "this is a number, where a condition is needed: compare it, as in x > 0",
        };
        Err(expr.invalid(problem))
    }

    /// What stands in quotes may be meant as a number or a time.
    fn literal(&mut self, expr: &Expr, text: &str, wanted: Type) -> Compiled {
        let step = match (wanted, numeral(text)) {
            (Type::Text | Type::Any, _) => Step::Text(self.as_cells_are(text)),
            (Type::Exact, Some(Datum::Integer(integer))) => Step::Integer(integer),
            (Type::Number | Type::Exact, Some(number)) => Step::Number(Node::Constant(rounded(number))),
            (Type::Time, _) => Step::Time(calendar::parse(text, &self.program.zone).ok_or_else(|| {
                expr.invalid("this is not a time; write one as in '2024-03-01' or '2024-03-01 09:30:00+01:00'")
            })?),
            (Type::List, _) => return Err(expr.invalid("this is text, where a list is needed")),
            _ => return Err(expr.invalid("this is text, where a number or a condition is needed")),
        };
        Ok(self.step(step))
    }

    /// Accents that were typed apart from their letters are joined to them, where the cells' are.
    fn as_cells_are(&self, literal: &str) -> String {
        if self.types.are_by_cells() { literal.nfc().collect() } else { literal.to_owned() }
    }

    /// `read_as` is the expression's own type, if it has one, or `Exact` for a number that is wide.
    fn translate(&mut self, expr: &Expr, read_as: Type) -> Compiled {
        let args = &expr.0.args;
        let is_exact = read_as == Type::Exact;
        match &expr.0.op {
            Op::Column(name) => Ok(self.input(name, read_as)),
            Op::Number(value) if value.is_nan() && !read_as.is_double() => Ok(self.step(Step::Null)),
            Op::Number(value) | Op::Known(value, _) => Ok(self.node(Node::Constant(*value))),
            Op::Integer(value) if is_exact => Ok(self.step(Step::Integer(*value))),
            Op::Integer(value) => Ok(self.node(Node::Constant(*value as f64))),
            Op::Truth(value) => Ok(self.node(Node::Constant(f64::from(*value)))),
            Op::Text(literal) => self.literal(expr, literal, read_as),
            Op::Add if is_exact || (args.iter().any(Expr::is_negation) && self.types.are_all_wide(args)) => {
                self.apply(&numbers::ADD, args, read_as)
            }
            Op::Mul if is_exact => self.apply(&numbers::MULTIPLY, args, read_as),
            Op::Greatest if is_exact => self.apply(&numbers::GREATER, args, read_as),
            // A difference is where the digits that rounding drops are all that is left.
            Op::Sub if is_exact || self.types.are_all_wide(args) => self.apply(&numbers::SUBTRACT, args, read_as),
            Op::Add => self.binary(args, Type::Number, Node::Add),
            Op::Sub => self.binary(args, Type::Number, Node::Sub),
            Op::Mul => self.binary(args, Type::Number, Node::Mul),
            Op::Div => self.binary(args, Type::Number, Node::Div),
            Op::Pow if args[1].as_number() == Some(2.0) => self.unary(&args[0], Unary::Power(2.0)),
            Op::Pow => self.binary(args, Type::Number, Node::Pow),
            Op::Unary(function) => self.unary(&args[0], *function),
            Op::Log(base) => self.compile(&args[0], Type::Number).map(|x| self.step(Step::Log(*base, x))),
            Op::Greatest => self.binary(args, Type::Number, |a, b| Node::Greatest { a, b, gap: a }),
            Op::And => self.binary(args, Type::Condition, Node::And),
            Op::Not => self.compile(&args[0], Type::Condition).map(|condition| self.node(Node::Not(condition))),
            Op::IsNull => {
                let tested_as = self.types.natural(args);
                self.is_null(&args[0], tested_as)
            }
            Op::Compare(relation) => self.comparison(*relation, args),
            Op::If => self.choice(expr, read_as),
            Op::OnRows(RowFunction { inverse: Some(inverse), .. }) if read_as == Type::Time => {
                self.apply(inverse, args, read_as)
            }
            Op::OnRows(RowFunction { name, inverse: Some(_), .. })
                if !matches!(read_as, Type::Number | Type::Exact) =>
            {
                Err(expr
                    .invalid(format!("{name} takes a time or a number: say which, as in x::TIMESTAMP or x::BIGINT")))
            }
            Op::OnRows(function) if function.name == "length" && args[0].gives_list() => {
                self.compile(&args[0], Type::List).map(|list| self.step(Step::ListLength(list)))
            }
            Op::OnRows(function) => self.apply(function, args, read_as),
            Op::Cast(function) => self.written_cast(function, &args[0], read_as),
            Op::Like => self.pair(args, Type::Text).map(|(text, pattern)| self.step(Step::Like(text, pattern))),
            Op::HasWord => self.has_word(&args[0], &args[1]),
            Op::Split => self.pair(args, Type::Text).map(|(text, separator)| self.step(Step::Split(text, separator))),
            Op::Words => self.compile(&args[0], Type::Text).map(|text| self.step(Step::Words(text))),
            Op::Unnest => Err(expr.misplaced_unnest()),
            Op::ListContains => self.list_contains(&args[0], &args[1]),
            Op::ListLength => self.compile(&args[0], Type::List).map(|list| self.step(Step::ListLength(list))),
            Op::ListItem => self.list_item(&args[0], &args[1]),
            Op::Reference | Op::Ntile(_) | Op::Spread(_) => Err(expr.misplaced_reference()),
            Op::Last(_) | Op::Ago(_) => Err(expr.invalid(
                "last and ago stand around aggregates, as in ago('1d', avg(x)), or around an argument of psi, js, ks or kl",
            )),
            Op::Aggregate { .. } | Op::Overall | Op::JointMean { .. } | Op::Fitted(_) => {
                Err(expr.invalid("an aggregate cannot stand inside another, in a key, or in a filter on rows"))
            }
        }
    }

    fn input(&mut self, name: &str, read_as: Type) -> Register {
        let kind = match read_as {
            Type::Number => Kind::Number,
            Type::Exact => Kind::Exact,
            Type::Condition => Kind::Flag,
            Type::Text => Kind::Text,
            Type::Time => Kind::Time,
            Type::List => Kind::List,
            Type::Any => Kind::Any,
        };
        let column = place_in(&mut self.columns, (name.to_owned(), kind));
        let cell = self.step(Step::Input(column));
        if read_as != Type::Condition {
            return cell;
        }
        // Any number but 0 is true.
        let zero = self.node(Node::Constant(0.0));
        let is_zero = self.compare(Relation::Equal, cell, zero);
        self.node(Node::Not(is_zero))
    }

    fn pair(&mut self, args: &[Expr], read_as: Type) -> Result<(Register, Register), QueryError> {
        let a = self.compile(&args[0], read_as)?;
        let b = self.compile(&args[1], read_as)?;
        Ok((a, b))
    }

    fn unary(&mut self, arg: &Expr, function: Unary) -> Compiled {
        let x = self.compile(arg, Type::Number)?;
        Ok(self.node(Node::Unary(function, x)))
    }

    fn binary(&mut self, args: &[Expr], read_as: Type, node: fn(Register, Register) -> Node) -> Compiled {
        let (a, b) = self.pair(args, read_as)?;
        Ok(self.node(node(a, b)))
    }

    pub(super) fn is_null(&mut self, expr: &Expr, mut read_as: Type) -> Compiled {
        // As text a cell is what was written, but NA among numbers is NULL all the same.
        if read_as == Type::Text && self.types.are_by_cells() && self.types.infer(expr).is_none() {
            read_as = Type::Any;
        }
        let value = self.compile(expr, read_as)?;
        Ok(if read_as.is_double() { self.node(Node::IsNull(value)) } else { self.step(Step::IsNull(value)) })
    }

    fn comparison(&mut self, relation: Relation, args: &[Expr]) -> Compiled {
        let read_as = self.types.of_comparison(relation, args);
        let (a, b) = self.pair(args, read_as)?;
        Ok(match read_as {
            Type::Number | Type::Condition => self.compare(relation, a, b),
            Type::Text => self.step(Step::CompareTexts(relation, a, b)),
            Type::Exact | Type::Time | Type::List | Type::Any => self.step(Step::CompareDatums(relation, a, b)),
        })
    }

    fn choice(&mut self, expr: &Expr, read_as: Type) -> Compiled {
        let args = &expr.0.args;
        let (then, otherwise) = self.pair(&args[1..], read_as)?;
        let condition = if expr.is_coalesce() {
            // In coalesce(x, 0), x is tested as what it is read as.
            self.is_null(&args[2], read_as)?
        } else {
            self.compile(&args[0], Type::Condition)?
        };
        if read_as.is_double() {
            Ok(self.node(Node::Select { condition, then, otherwise }))
        } else {
            Ok(self.step(Step::Choose { condition, then, otherwise }))
        }
    }

    fn apply(&mut self, function: &'static RowFunction, args: &[Expr], read_as: Type) -> Compiled {
        let mut registers = Vec::new();
        for (place, arg) in args.iter().enumerate() {
            registers.push(self.argument(arg, function.parameter(place))?);
        }
        let regex = self.regex(function, args)?;
        let step = self.fold(function, &registers, regex).unwrap_or(Step::Apply { function, args: registers, regex });
        let result = self.step(step);
        let gives_doubles = matches!(function.kernel, Kernel::Double(_));
        Ok(if read_as.is_double() && !gives_doubles { self.step(Step::Round(result)) } else { result })
    }

    /// The value of a call on literals, so that it is not computed for every row.
    fn fold(&self, function: &RowFunction, args: &[Register], regex: Option<usize>) -> Option<Step> {
        let (Kernel::Strict(compute) | Kernel::SeesNulls(compute) | Kernel::Arithmetic(compute, _)) = function.kernel
        else {
            return None;
        };
        let values = args.iter().map(|&arg| self.program.steps[arg].as_literal()).collect::<Option<Vec<_>>>()?;
        let regex = regex.map(|place| &self.program.regexes[place]);
        Some(match compute(&Operands { values: &values, regex, zone: &self.program.zone }).ok()? {
            Output::Datum(datum) => Step::literal(datum),
            Output::Built(text) => Step::Text(text),
        })
    }

    fn argument(&mut self, arg: &Expr, parameter: Parameter) -> Compiled {
        match parameter {
            Parameter::Of(wanted) => self.compile(arg, wanted),
            Parameter::Spelled => self.spelled(arg),
            Parameter::Unit if arg.as_text().and_then(Unit::named).is_none() => {
                Err(arg.invalid("this is not a unit of time in single quotes, such as 'second', 'hour' or 'month'"))
            }
            _ if arg.as_text().is_none() => Err(arg.invalid("this must be a text in single quotes")),
            _ => self.compile(arg, Type::Text),
        }
    }

    /// Builds the regular expression among some arguments, which are known to be literals, and gives its place.
    fn regex(&mut self, function: &RowFunction, args: &[Expr]) -> Result<Option<usize>, QueryError> {
        let given = |wanted| Some(args.iter().zip(function.takes).find(|(_, parameter)| **parameter == wanted)?.0);
        let whole = given(Parameter::WholeRegex);
        let Some(pattern) = whole.or(given(Parameter::Regex)) else { return Ok(None) };
        let text = self.as_cells_are(pattern.as_text().unwrap_or_default());
        let options = given(Parameter::RegexOptions).and_then(Expr::as_text).unwrap_or_default();
        let place = place_in(&mut self.regex_sources, (text.clone(), options.to_owned(), whole.is_some()));
        if place == self.program.regexes.len() {
            let built = patterns::build_regex(&text, options, whole.is_some());
            self.program.regexes.push(built.map_err(|problem| pattern.invalid(problem))?);
        }
        Ok(Some(place))
    }

    /// A value of any type as text. A bare column is as it was written.
    pub(in crate::query) fn spelled(&mut self, expr: &Expr) -> Compiled {
        match self.types.infer(expr) {
            None | Some(Type::Text) => self.compile(expr, Type::Text),
            Some(Type::Condition) => {
                let condition = self.compile(expr, Type::Condition)?;
                let is_false = self.node(Node::Not(condition));
                let [yes, no, null] =
                    [Step::Text("true".into()), Step::Text("false".into()), Step::Null].map(|step| self.step(step));
                let otherwise = self.step(Step::Choose { condition: is_false, then: no, otherwise: null });
                Ok(self.step(Step::Choose { condition, then: yes, otherwise }))
            }
            Some(_) => self.cast(&TO_TEXT.strict, expr),
        }
    }

    fn cast(&mut self, function: &'static RowFunction, operand: &Expr) -> Compiled {
        self.apply(function, std::slice::from_ref(operand), function.gives)
    }

    /// A bare column is read as the type itself where it can be, since its reader knows how the input writes those.
    fn written_cast(&mut self, function: &'static RowFunction, operand: &Expr, read_as: Type) -> Compiled {
        let own = self.types.infer(operand);
        let is_read_directly = [&TO_NUMBER, &TO_CONDITION, &TO_TIME].iter().any(|cast| cast.strict == *function);
        if function.gives == Type::Text {
            self.spelled(operand)
        } else if own == Some(function.gives) || (is_read_directly && (own.is_none() || operand.as_text().is_some())) {
            self.compile(operand, function.gives)
        } else if own.is_none() && *function == TO_INTEGER.strict {
            let args = vec![self.compile(operand, Type::Exact)?];
            let integer = self.step(Step::Apply { function, args, regex: None });
            Ok(if read_as.is_double() { self.step(Step::Round(integer)) } else { integer })
        } else {
            self.apply(function, std::slice::from_ref(operand), read_as)
        }
    }

    fn has_word(&mut self, text: &Expr, word: &Expr) -> Compiled {
        let literal = word.as_text().ok_or_else(|| word.invalid("has_word takes a word in single quotes"))?;
        let text = self.compile(text, Type::Text)?;
        let word = self.step(Step::Text(self.as_cells_are(literal).to_lowercase()));
        Ok(self.step(Step::HasWord(text, word)))
    }

    fn list_contains(&mut self, list: &Expr, item: &Expr) -> Compiled {
        let item = self.spelled(item)?;
        let list = self.compile(list, Type::List)?;
        Ok(self.step(Step::ListContains { list, item }))
    }

    fn list_item(&mut self, list: &Expr, place: &Expr) -> Compiled {
        let list = self.compile(list, Type::List)?;
        let place = self.compile(place, Type::Number)?;
        Ok(self.step(Step::ListItem { list, place }))
    }
}
