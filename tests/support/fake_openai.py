"""The fake model server, speaking chat completions. `respond` works as it does for Anthropic's API."""

from tests.support.fake_anthropic import FakeAnthropic, Response, error

_FINISH_REASONS = {"end_turn": "stop", "max_tokens": "length", "refusal": "content_filter"}


class FakeOpenAI(FakeAnthropic):
    reports_usage = True

    def __enter__(self):
        super().__enter__()
        self.env = {"NO_PROXY": "127.0.0.1"}
        prices = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 5}
        self.llm = {"provider": "openai", "base_url": f"{self.url}/v1", "model": "small", **prices}
        return self

    def route(self, method, target, body):
        if (method, target) != ("POST", "/v1/chat/completions"):
            return error(404, "Not found")
        answer = self._message(body)
        if answer.status != 200 or not isinstance(answer.body, dict) or "usage" not in answer.body:
            return answer
        said, usage = answer.body["content"][-1]["text"], answer.body["usage"]
        choice = {
            "message": {"role": "assistant", "content": said},
            "finish_reason": _FINISH_REASONS[answer.body["stop_reason"]],
        }
        tokens = {"prompt_tokens": usage["input_tokens"], "completion_tokens": usage["output_tokens"]}
        return Response(200, {"choices": [choice], **({"usage": tokens} if self.reports_usage else {})})
