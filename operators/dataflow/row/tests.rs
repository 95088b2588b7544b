use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::Serialize;

use super::*;
use crate::{Batch, Column, Label, Monitor, MonitorBuilder, Rule};

fn builder(condition: &str) -> MonitorBuilder {
    Monitor::builder().rule(Rule::parse(condition).unwrap())
}

fn one_row(builder: MonitorBuilder, row: Row<u64, impl Values>) -> Result<Batch, String> {
    let monitor = builder.build().map_err(|error| error.to_string())?;
    let rows = batch(&monitor.arrangement, [row].into_iter(), 0);
    rows.check_columns(monitor.columns()).map(|()| rows).map_err(|error| error.to_string())
}

fn texts(text: &str) -> Column {
    Column::Text([text].into_iter().collect())
}

#[test]
fn declared_cells_go_by_name_and_may_be_read_twice_or_never() {
    let declared =
        builder("entropy(B) + avg(a) + sum(b + 1) + count_if(b LIKE '2%') > 0").columns(["a", "unused", "b"]);
    let monitor = declared.clone().build().unwrap();
    let rows = one_row(declared, Row::new(0, [1.0, 9.0, 2.0])).unwrap();
    let named = [("b", texts("2")), ("b", Column::Number(vec![2.0])), ("a", Column::Number(vec![1.0]))];
    assert_eq!(rows.table, monitor.table(named).unwrap());
}

#[test]
fn a_row_that_does_not_fit_is_refused_with_its_column_and_the_cause() {
    let plain = || builder("avg(x) > avg(y)");
    let refusal = |builder, cells: Vec<Value>| one_row(builder, Row::new(0, cells)).unwrap_err();
    assert!(
        refusal(plain(), vec![1.into(), "high".into()])
            .ends_with(r#""y": it is read as numbers, but is given the text "high""#)
    );
    assert!(refusal(plain(), vec![1.into()]).ends_with(r#"each of the columns ["x", "y"], but has 1"#));
    assert!(refusal(plain().columns(["x", "z"]), Vec::new()).contains(r#""y": it is not among"#));
    assert!(refusal(plain().columns(["x", "y", "y"]), Vec::new()).contains("more than once"));
}

#[derive(Default, Serialize)]
struct Order {
    id: u64,
    is_paid: bool,
    tags: Vec<String>,
    price: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct Price(f32, f32);

#[test]
fn a_struct_gives_its_fields_by_name() {
    let rule =
        r#"entropy(id) + count_if(IS_PAID) + count_if(list_contains(tags, 'a')) + avg("price.1") + count(note) > 0"#;
    let example = Order { note: Some(""), ..Order::default() };
    let order = Order { id: u64::MAX, is_paid: true, tags: vec!["a".into()], price: Some(Price(1.0, 2.5)), note: None };
    let table = one_row(builder(rule).columns_of(&example), Row::of(0, &order)).unwrap().table;
    assert_eq!(table[..2], [texts("18446744073709551615"), Column::Number(vec![1.0])]);
    assert!(matches!(&table[2], Column::List(tags) if tags.get(0).eq(["a"])));
    assert_eq!(table[3..], [Column::Number(vec![2.5]), texts("")]);

    assert!(
        one_row(builder(rule), Row::of(0, &order)).unwrap_err().contains(r#""note": the record has no such field"#)
    );
    assert!(one_row(builder(rule), Row::of(0, &7)).unwrap_err().contains("neither a struct nor a map"));
    assert!(one_row(builder(rule).columns_of(&example), Row::new(0, [0.0; 5])).unwrap_err().contains("Row::of"));
    assert!(
        one_row(builder("avg(note) > 0").columns_of(&example), Row::of(0, &order)).unwrap_err().contains("holds text")
    );
}

/// Snapshots hold these ids, so they can never change.
#[test]
fn addresses_and_tuples_keep_their_ids() {
    use crate::IntoLabel;

    let four = Ipv4Addr::new(192, 0, 2, 1);
    assert_eq!(IpAddr::from(four).id(), four.id());
    assert_eq!(
        [four.id(), Ipv6Addr::LOCALHOST.id(), ("eu", 7).into_label().id()],
        [3615402625739389163, 97440441191400557, 8444231901123684851]
    );
}
