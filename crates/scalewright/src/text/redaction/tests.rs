//! What is hidden, and what is left alone.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE},
};
use proptest::prelude::*;

use super::*;

const AWKWARD: &str = "Zq7!pW$4k\"Lm<9>x&Ré2/v+T8's";

fn knowing(secret: &str) -> Memory {
    let mut memory = Memory::default();
    memory.add(secret, Origin::Stored);
    memory
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    let spell = |c: char| match c {
        c if c.is_ascii_alphanumeric() => c.to_string(),
        c => escape(c),
    };
    text.chars().map(spell).collect()
}

fn shell(text: &str) -> String {
    escaped(text, |c| format!("\\{c}"))
}

fn url(text: &str) -> String {
    let percent = |byte| format!("%{byte:02X}");
    escaped(text, |c| c.to_string().bytes().map(percent).collect())
}

#[test]
fn every_spelling_of_a_secret_is_blanked() {
    let html = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    for spelling in [
        AWKWARD.to_owned(),
        AWKWARD.to_uppercase().replace('É', "é"),
        AWKWARD.replace('\'', r"'\''"),
        AWKWARD.escape_default().to_string(),
        shell(AWKWARD),
        shell(&shell(AWKWARD)),
        url(AWKWARD),
        url(&url(&shell(AWKWARD))),
        html(&html(AWKWARD)),
        escaped(AWKWARD, |c| format!("\\u{:04x}", u32::from(c))),
        escaped(AWKWARD, |c| format!("&#{};", u32::from(c))),
        escaped(AWKWARD, |c| format!("&#x{:X};", u32::from(c))),
        format!("{}\n{}", &AWKWARD[..5], &AWKWARD[5..]),
        AWKWARD[..12].to_owned(),
        AWKWARD[7..].to_owned(),
    ] {
        let blanked = blank(&format!("near {spelling}, line 3"), &knowing(AWKWARD));
        assert!(
            ["near [token], line 3", "near [token]<, line 3"].contains(&blanked.as_str()),
            "{spelling} became {blanked}"
        );
    }
}

#[test]
fn a_secret_in_encoded_user_data_is_blanked_wherever_it_falls() {
    for padding in ["", " ", "  "] {
        let script = format!("#!/bin/sh\n{padding}token={}\nexit 0\n", shell(AWKWARD));
        let usual = STANDARD.encode(&script);
        let wrapped = format!("{}\\n{}", &usual[..40], &usual[40..]);
        for encoded in [&usual, &url(&usual), &wrapped, &URL_SAFE.encode(&script)] {
            for cut in 0..4 {
                let blanked = blank(&format!("bad: {}", &encoded[cut..]), &knowing(AWKWARD));
                let (before, after) = blanked.split_once(BLANK).expect(&blanked);
                // What is left spells only the lines around the token.
                assert!(before.len() <= 29 && after.len() <= 19, "{blanked}");
            }
        }
    }
}

#[test]
fn ordinary_messages_are_left_alone() {
    let message = "not_found: a join token starts with dop_v1_ in production-cluster s3crets 1234";
    for secret in [
        "",
        "a",
        "1234",
        "found",
        "s3cret",
        "join-token",
        "production",
        "dop_v1_9f8e7d6c5b4a39281706",
        "production-cluster-x8Kq2mVz",
    ] {
        assert_eq!(blank(message, &knowing(secret)), message, "{secret}");
    }
}

#[test]
fn a_short_or_wordy_secret_is_blanked_whole() {
    for secret in ["s3cret", "p@ss!w0rd", "swordfish", "correct horse battery"] {
        for spelling in [secret.to_owned(), url(secret), shell(secret)] {
            let blanked = blank(&format!("token={spelling}."), &knowing(secret));
            assert_eq!(blanked, "token=[token].");
        }
    }
}

#[test]
fn a_key_file_loses_its_secrets_and_keeps_its_names() {
    let memory = knowing(
        r#"{"project_id": "shop-123456", "token_uri": "https://oauth2.googleapis.com/token",
            "password": "tr0ub4dor", "pem": "MIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSj"}"#,
    );
    let names = "gce://shop-123456/a/b at https://oauth2.googleapis.com/token";
    assert_eq!(blank(names, &memory), names);
    let blanked = blank("tr0ub4dor and G9w0B\nAQEFAASC", &memory);
    assert_eq!(blanked, "[token] and [token]");
}

#[test]
fn old_tokens_are_forgotten_and_do_not_push_out_a_stored_key() {
    let mut memory = knowing(AWKWARD);
    let mut random = fastrand::Rng::with_seed(1);
    let mut token = || String::from_iter((0..64).map(|_| random.alphanumeric()));
    let tokens = Vec::from_iter((0..2000).map(|_| token()));
    for token in &tokens {
        memory.add(token, Origin::Issued);
    }
    assert_eq!(blank(&tokens[0], &memory), tokens[0]);
    assert_eq!(blank(&tokens[1200], &memory), BLANK);
    assert_eq!(blank(AWKWARD, &memory), BLANK);
}

#[test]
fn a_secret_is_blanked_before_the_cut() {
    remember("Hx3k9Qw7Lp2Vb8Nz", Origin::Stored);
    assert_eq!(printable("near Hx3k9Qw7Lp2Vb8Nz, ok", 10), "near [toke…");
}

proptest! {
    #[test]
    fn any_text_comes_out_as_one_line(text in r"(\\u|\\x|%25|&#x?|&amp;|[;{}0-9a-f\n\x1b]|\PC){0,40}") {
        blank(&text, &knowing(&text));
        prop_assert!(!printable(&text, 50).contains(char::is_control));
    }
}
