//! DuckDB's shorthands, respelled in the tokens that the parser knows. None of them could be parsed as it is.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// `**` becomes `^`, `1_000` becomes `1000`, and `FILTER (p)` gets its `WHERE`.
pub(super) fn respell(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut respelled: Vec<TokenWithSpan> = Vec::new();
    for next in tokens {
        match (respelled.last_mut().map(|last| &mut last.token), &next.token) {
            (Some(last @ Token::Mul), Token::Mul) => *last = Token::Caret,
            (Some(Token::Number(digits, _)), Token::Word(word)) if is_more_digits(&word.to_string()) => {
                digits.extend(word.value.chars().filter(char::is_ascii_digit));
            }
            (_, Token::Whitespace(_)) => respelled.push(next),
            _ => {
                if ends_in_open_filter(&respelled) && !is_keyword(&next.token, Keyword::WHERE) {
                    respelled.push(TokenWithSpan::new(Token::make_keyword("WHERE"), next.span));
                }
                respelled.push(next);
            }
        }
    }
    respelled
}

fn is_more_digits(word: &str) -> bool {
    word.strip_prefix('_').is_some_and(|groups| groups.split('_').all(|group| group.parse::<u64>().is_ok()))
}

/// Whether the last tokens are `) FILTER (`.
fn ends_in_open_filter(tokens: &[TokenWithSpan]) -> bool {
    let mut back = tokens.iter().rev().map(|last| &last.token).filter(|token| !matches!(token, Token::Whitespace(_)));
    back.next() == Some(&Token::LParen)
        && back.next().is_some_and(|token| is_keyword(token, Keyword::FILTER))
        && back.next() == Some(&Token::RParen)
}

fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}
