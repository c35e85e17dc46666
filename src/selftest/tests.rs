//! The self-test fails when it should.

use crate::cipher::Backend;
use crate::selftest::answers::Answers;
use crate::selftest::{Check, run_against};

fn failures(checks: Vec<Check>) -> Vec<String> {
    checks.into_iter().filter(|check| !check.ok).map(|check| check.name).collect()
}

#[test]
fn each_wrong_answer_fails_its_own_check() {
    let table = Answers::BUILT_IN.0;
    for row in table.lines() {
        let words: Vec<&str> = row.split(' ').collect();
        let (answer_count, expected) = match words[0] {
            "seal" => (3, format!("{} known answers", words[1])),
            "mac" => (2, format!("{} MAC", words[1])),
            "frames" => (1, format!("{} frames", words[1])),
            "hkdf" | "argon2id" => (1, format!("{} known answers", words[0])),
            _ => continue,
        };
        for answer in (words.len() - answer_count..words.len()).filter(|at| words[*at] != "-") {
            let digit = if words[answer].starts_with('0') { '1' } else { '0' };
            let wrong = format!("{digit}{}", &words[answer][1..]);
            let wrong_row = [&words[..answer], &[&wrong], &words[answer + 1..]].concat().join(" ");
            let table = table.replace(row, &wrong_row);
            let failed = failures(run_against(Answers(&table), &[Backend::best()]));
            assert_eq!(failed, [expected.as_str()], "{wrong_row}");
        }
    }
}

#[test]
fn an_accepted_forgery_fails() {
    let table = Answers::BUILT_IN.0;
    let row = table.lines().find(|row| row.starts_with("seal aegis-256 ")).unwrap();
    let words: Vec<&str> = row.split(' ').collect();
    let forgery = table.lines().find(|row| row.starts_with("reject aegis-256 ")).unwrap();
    let genuine = format!("reject {}", [&words[1..5], &words[6..]].concat().join(" "));
    let table = table.replace(forgery, &genuine);
    let failed = failures(run_against(Answers(&table), &[Backend::best()]));
    assert_eq!(failed, ["aegis-256 rejections"]);
}

#[test]
fn each_missing_forgery_fails() {
    let table = Answers::BUILT_IN.0;
    let forgeries: Vec<&str> = table.lines().filter(|row| row.starts_with("reject ")).collect();
    assert_eq!(forgeries.len(), 8);
    for row in forgeries {
        let failed = failures(run_against(Answers(&table.replace(row, "")), &[Backend::best()]));
        assert_eq!(failed, [format!("{} rejections", row.split(' ').nth(1).unwrap())]);
    }
}

#[test]
fn missing_answers_fail() {
    let checks = run_against(Answers(""), &[Backend::best()]);
    assert!(checks.iter().all(|check| check.ok == check.name.starts_with("format")));
}
