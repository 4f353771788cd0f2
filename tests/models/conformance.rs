//! The public suite, on the shipped adapters and on broken ones.

use dsh_prelude::llm::FinishReason;
use dsh_prelude::llm::http::conformance::{self, Dialect, Sample};
use dsh_prelude::*;

use crate::vendors::{self, PROTOCOLS};

type Fault = fn(Result<Chunk, Failure>) -> Result<Chunk, Failure>;

struct Vendor(Protocol, Fault);

impl Dialect for Vendor {
    fn adapter(&self, base_url: &str) -> Result<impl LlmAdapter, Error> {
        let provider = Provider::new("vendor").protocol(self.0).base_url(base_url);
        Ok(Faulty(provider.adapter(&Environment::empty())?, self.1))
    }

    fn stream(&self, sample: &Sample) -> String {
        let reply = vendors::Reply {
            text: Some(sample.text.concat()).filter(|text| !text.is_empty()),
            calls: sample.calls.clone(),
            usage: sample.usage,
            is_cut_by_limit: sample.hit_limit,
            ..vendors::Reply::default()
        };
        vendors::stream(self.0, &reply)
    }
}

struct Faulty<A>(A, Fault);

#[async_trait]
impl<A: LlmAdapter> LlmAdapter for Faulty<A> {
    async fn stream(&self, request: Request) -> Result<ChunkStream, Failure> {
        let failed = |failure| stream::iter([Err(failure)]).boxed();
        Ok(self.0.stream(request).await.unwrap_or_else(failed).map(self.1).boxed())
    }
}

#[tokio::test]
async fn every_shipped_protocol_conforms() {
    for protocol in PROTOCOLS {
        let checked = conformance::check_adapter(&Vendor(protocol, |item| item)).await;
        checked.unwrap_or_else(|error| panic!("{protocol:?}: {error}"));
    }
}

#[tokio::test]
async fn the_suite_names_what_an_adapter_gets_wrong() {
    let faults: [(Fault, &str); 5] = [
        (|item| item.or(Ok(Chunk::stop())), "a cut stream fails"),
        (|item| item.map_err(|it| Failure::new("OOPS", it.message)), "a refused key is AUTH"),
        (
            |item| item.map(|it| it.as_text().map_or(it.clone(), |text| Chunk::text(text.trim()))),
            "text arrives whole",
        ),
        (
            |item| match item {
                Ok(Chunk::Finish { reason: FinishReason::MaxTokens, .. }) => Ok(Chunk::stop()),
                item => item,
            },
            "the output limit is reported",
        ),
        (
            |item| match item {
                Ok(Chunk::Usage { .. }) => panic!("no usage was expected"),
                item => item,
            },
            "usage is reported",
        ),
    ];
    for (fault, check) in faults {
        let error = conformance::check_adapter(&Vendor(Protocol::Gemini, fault)).await.unwrap_err();
        assert_eq!(error.code(), code::NOT_CONFORMANT);
        assert!(error.message().contains(check), "{error}");
        assert!(!error.message().contains("the key is sent"), "{error}");
    }
}

#[tokio::test]
async fn it_notices_a_history_that_is_out_of_order() {
    struct Reversed<D>(D);
    impl<D: Dialect> Dialect for Reversed<D> {
        fn adapter(&self, base_url: &str) -> Result<impl LlmAdapter, Error> {
            self.0.adapter(base_url).map(Reversed)
        }
        fn stream(&self, sample: &Sample) -> String {
            self.0.stream(sample)
        }
    }
    #[async_trait]
    impl<A: LlmAdapter> LlmAdapter for Reversed<A> {
        async fn stream(&self, mut request: Request) -> Result<ChunkStream, Failure> {
            request.messages = request.messages.iter().rev().cloned().collect();
            self.0.stream(request).await
        }
    }
    let reversed = Reversed(Vendor(Protocol::Gemini, |item| item));
    let error = conformance::check_adapter(&reversed).await.unwrap_err();
    assert!(error.message().ends_with("the history is out of order"), "{error}");
}
