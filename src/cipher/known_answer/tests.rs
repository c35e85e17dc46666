//! The known answers are those that a sound CPU gives.

use super::Backend;

#[test]
fn every_back_end_of_this_cpu_gives_the_known_answer() {
    for backend in Backend::available() {
        assert!(backend.is_correct(), "{backend}");
    }
    assert_eq!(Some(Backend::best().kind()), Backend::available().next().map(Backend::kind));
}
