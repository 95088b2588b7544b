//! Keys and the forms that compare a key with all rows, against slow and obvious twins.

use std::collections::HashSet;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::scalars::patterns::has_word;
use super::{Column, Expr, Framing, KeyProgram, KeySyntax, Plan, Rule, RulePlan, Sketching, Typing};
use crate::geometry::{Anchor, Totals};
use crate::testing::seeded;

fn plan(condition: &str) -> RulePlan {
    let sketching = Sketching { holds_rows: true, ..Sketching::default() };
    Plan::new(&[Rule::parse(condition).unwrap()], None, &sketching, &Typing::default(), &Framing::default())
        .unwrap()
        .rules
        .remove(0)
}

#[test]
fn an_overall_aggregate_has_coordinates_and_feeds_of_its_own() {
    let spread = plan("var_pop(x) > overall(var_pop(x)) + overall(avg(x))");
    assert_eq!(spread.overall_terms, [false, false, false, true, true, true]);
    assert_eq!(spread.bases, [None, Some(0), Some(0), None, Some(3), Some(3)]);
    assert_eq!(plan("overall(entropy(x)) > entropy(x) + overall(entropy(x))").overall_feeds, [true, false]);
    assert_eq!(plan("5 < overall(overall(max(x))) AND max(x) > 5").overall_terms, [true, true, false, false]);
    assert!(plan("approx_sum(x) > overall(approx_count(*))").feeds.is_empty());

    let mean = Expr::parse("avg(x)").unwrap();
    let shared = Plan::new(
        &[Rule::new(mean.above(mean.overall()))],
        None,
        &Sketching::default(),
        &Typing::default(),
        &Framing::default(),
    );
    assert_eq!(shared.unwrap().rules[0].overall_terms, [false, false, true, true]);
}

/// Its cells are the key's true and false rows, and then the others'.
fn value_of_table(plan: &RulePlan, [a, b, c, d]: [f64; 4]) -> f64 {
    let mut totals = Totals::new(&plan.model);
    for (sum, count) in totals.sums.iter_mut().zip([a + b, a, a + b + c + d, a + c]) {
        sum.add(count);
    }
    let mut anchor = Anchor::default();
    totals.evaluate(&plan.model, &mut anchor);
    anchor.values[plan.subjects[0].0]
}

#[test]
fn chi2_and_mutual_info_against_the_key_are_the_textbooks() {
    let chi2 = plan("chi2(p) > 1");
    let mutual_info = plan("mutual_info(p) > 1");
    for mut rng in seeded(500) {
        let table @ [a, b, c, d] = [(); 4].map(|()| {
            let most = *[0, 3, 1_000, 1_000_000].choose(&mut rng).unwrap();
            f64::from(rng.random_range(0..=most))
        });
        let rows = a + b + c + d;
        let entropy = |counts: &[f64]| -> f64 {
            counts.iter().filter(|&&count| count > 0.0).map(|count| -count / rows * (count / rows).log2()).sum()
        };
        let bits = entropy(&[a + b, c + d]) + entropy(&[a + c, b + d]) - entropy(&table);
        let score = rows * (a * d - b * c).powi(2) / ((a + b) * (c + d) * (a + c) * (b + d));
        for (plan, expected) in [(&chi2, score), (&mutual_info, if rows > 0.0 { bits } else { f64::NAN })] {
            let found = value_of_table(plan, table);
            let is_close = (found - expected).abs() <= 1e-9 * expected.abs().max(1.0);
            assert!(is_close || (found.is_nan() && expected.is_nan()), "{table:?}: {found} is not {expected}");
        }
    }
}

#[test]
fn the_keys_of_a_text_are_the_words_that_has_word_finds_each_once() {
    let parts = [Expr::parse("unnest(words(text))").unwrap()];
    let syntax = KeySyntax { parts: &parts, job_filter: None, job_columns: &[], drops_nulls: true };
    let program = KeyProgram::new(syntax, &Typing::default()).unwrap();
    let letters = ['a', 'A', 'b', '7', 'É', 'é', 'Σ', 'σ', 'İ', 'ß', '語', ' ', ' ', ' ', '_', '\''];
    for mut rng in seeded(20) {
        let mut text = || (0..rng.random_range(0..30)).map(|_| *letters.choose(&mut rng).unwrap()).collect::<String>();
        let texts: Vec<String> = (0..30).map(|_| text()).collect();
        let keys = program.keys(&[Column::Text(texts.iter().collect())], [0..7, 7..30].into_iter()).unwrap();
        for (row, text) in texts.iter().enumerate() {
            let mut seen = HashSet::new();
            let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
            let expected: Vec<String> = words.filter(|word| !word.is_empty() && seen.insert(word.clone())).collect();
            assert_eq!(keys.get(row).collect::<Vec<_>>(), expected);
            assert!(keys.get(row).all(|word| has_word(text, word)));
        }
    }
}
