//! Two orders that release 0.1.0 fixed for ever. Callers give a row's cells in the order of its columns, and version 1
//! of the snapshot knows a term or an item only by its place.

use super::{Framing, Plan, Prepared, Sketching, Typing};
use crate::{Column, Expr, Kind, Rule};

fn plan(conditions: &[&str], filter: Option<&str>) -> Plan {
    let rules: Vec<Rule> = conditions.iter().map(|sql| Rule::parse(sql).unwrap()).collect();
    let filter = filter.map(|sql| Expr::parse(sql).unwrap());
    Plan::new(&rules, filter.as_ref(), &Sketching::default(), &Typing::default(), &Framing::default()).unwrap()
}

fn columns(plan: &Plan) -> String {
    let described: Vec<String> = plan.columns.iter().map(|(name, kind)| format!("{name}:{kind:?}")).collect();
    described.join(" ")
}

/// The terms and items of a row in which x, y and z are 2, 3 and 5, so that each term is known by its value.
fn row(plan: &Plan) -> String {
    let cell = |(name, kind): &(String, Kind)| {
        let number = match name.as_str() {
            "x" => 2.0,
            "y" => 3.0,
            _ => 5.0,
        };
        match kind {
            Kind::Text => Column::Text([number.to_string()].into_iter().collect()),
            _ => Column::Number(vec![number]),
        }
    };
    let table: Vec<Column> = plan.columns.iter().map(cell).collect();
    let mut prepared = Prepared::default();
    plan.prepare(&mut plan.registers(&table), 0..1, &mut prepared).unwrap();
    let offsets: Vec<usize> = plan.rules.iter().map(|rule| rule.offset).collect();
    format!("terms {:?} from {offsets:?}, items {:x?}", prepared.terms, prepared.items)
}

#[test]
fn columns_come_in_the_released_order() {
    for (conditions, filter, expected) in [
        (&["corr(y, x) < 0.5"][..], None, "y:Number x:Number"),
        (&["avg(z) > avg(y)", "sum(x) > 0"][..], Some("w > 0"), "z:Number y:Number x:Number w:Number"),
        (&["sum(CASE WHEN z > 3 THEN y ELSE x END) > 0"][..], None, "y:Number x:Number z:Number"),
        (&["avg(coalesce(z, y, x)) > 0"][..], None, "x:Number y:Number z:Number"),
        (&["CASE WHEN avg(z) > 0 THEN avg(y) ELSE avg(x) END > 1"][..], None, "y:Number x:Number z:Number"),
        (&["avg(y) FILTER (WHERE x = 'a' AND z) > 0"][..], None, "y:Number x:Text z:Flag"),
        (&["count(*) FILTER (WHERE list_contains(z, y)) > count(x)"][..], None, "y:Text z:List x:Text"),
        (&["entropy(x) > avg(x)"][..], None, "x:Text x:Number"),
        (&["count(x) > 0", "avg(x) > 0"][..], None, "x:Number"),
        (&["3 < quantile_disc(y, 0.5)", "mutual_info(z, x) > 1"][..], None, "y:Number z:Text x:Text"),
    ] {
        assert_eq!(columns(&plan(conditions, filter)), expected, "{conditions:?}");
    }
}

#[test]
fn terms_and_items_come_in_the_released_order() {
    for (conditions, expected) in [
        (&["sum(x) > 0"][..], "terms [1.0, 2.0] from [0], items []"),
        (&["avg(y) > avg(x)"][..], "terms [1.0, 3.0, 1.0, 2.0] from [0], items []"),
        (&["stddev_samp(y) > 1"][..], "terms [1.0, 3.0, 9.0] from [0], items []"),
        (&["corr(y, x) < 0.5"][..], "terms [1.0, 3.0, 2.0, 6.0, 9.0, 4.0] from [0], items []"),
        (&["covar_pop(x, y) < 0.5"][..], "terms [1.0, 2.0, 3.0, 6.0] from [0], items []"),
        (&["regr_slope(y, x) < 1"][..], "terms [1.0, 3.0, 2.0, 6.0, 4.0] from [0], items []"),
        (&["regr_r2(y, x) < 1"][..], "terms [1.0, 3.0, 2.0, 6.0, 9.0, 4.0] from [0], items []"),
        (&["cosine(y, x) < 0.5"][..], "terms [6.0, 9.0, 4.0] from [0], items []"),
        (&["chi2(x > 2, y > 2) > 1"][..], "terms [1.0, 0.0, 1.0, 0.0] from [0], items []"),
        (
            &["count(*) FILTER (WHERE z ILIKE '5%A') > count(*) FILTER (WHERE lower(z) LIKE '5%a')"][..],
            "terms [0.0] from [0], items []",
        ),
        (&["quantile_disc(x, 0.9) > 1"][..], "terms [1.0, 0.0] from [0], items []"),
        (&["min(x) < 1 OR max(y) = 3"][..], "terms [1.0, 0.0, 1.0, 0.0, 0.0, 1.0] from [0], items []"),
        (
            &["sum(CASE WHEN z > 3 THEN y ELSE x END) / count(*) - avg(coalesce(z, x)) > 1.5"][..],
            "terms [1.0, 3.0, 1.0, 1.0, 5.0] from [0], items []",
        ),
        (
            &["CASE WHEN avg(z) > 0 THEN avg(y) ELSE avg(x) END > 1"][..],
            "terms [1.0, 3.0, 1.0, 2.0, 1.0, 5.0] from [0], items []",
        ),
        (
            &["var_pop(x) > 1", "avg(y) > 1", "avg(x) > 1", "var_pop(x) > 2"][..],
            "terms [1.0, 2.0, 4.0, 1.0, 3.0] from [0, 3, 0, 0], items []",
        ),
        (&["avg(x) > 1", "var_pop(x) > 1"][..], "terms [1.0, 2.0, 1.0, 2.0, 4.0] from [0, 2], items []"),
        (&["avg(y) > 1", "corr(x, y) > 0"][..], "terms [1.0, 3.0, 1.0, 2.0, 3.0, 6.0, 4.0, 9.0] from [0, 2], items []"),
        (
            &["entropy(y) > 1", "kl(x, y) > 1", "mutual_info(z, y) > 1", "entropy(y) > 2"][..],
            "terms [] from [0, 0, 0, 0], items [133, 132, 133, 135, 133]",
        ),
        (
            &[
                "approx_sum(z) + approx_count(x > 1) > approx_count_distinct(y)",
                "approx_join(x, y) > approx_self_join(y)",
            ][..],
            "terms [] from [0, 0], items [5, 1, 7324dc1e7e9474f0, fb95a7322f5da314, 7324dc1e7e9474f0]",
        ),
    ] {
        assert_eq!(row(&plan(conditions, None)), expected, "{conditions:?}");
    }
}
