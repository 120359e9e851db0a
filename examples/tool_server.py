"""A stand-in for your tool server, on port 9000. It prints each request that the gateway lets through."""

import uvicorn
from fastapi import FastAPI

app = FastAPI()


@app.post("/tools")
def run_tool(request: dict) -> dict:
    print("The tool server got:", request, flush=True)
    if calls := request.get("message", {}).get("toolCallList"):  # only Vapi expects a shape of its own
        return {"results": [{"toolCallId": call["id"], "result": "Sent."} for call in calls]}
    return {"result": "Sent."}


if __name__ == "__main__":
    uvicorn.run(app, port=9000, log_level="warning")
