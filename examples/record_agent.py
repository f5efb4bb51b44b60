"""Records a small agent with no server running. Afterwards: graphmind runs errors"""

import graphmind

graphmind.configure(app="refund-desk")


@graphmind.tool
def find_order(order: str) -> dict:
    return {"order": order, "total": 8450}


@graphmind.tool
def issue_refund(order: str, amount: int) -> dict:
    if amount > 500:
        raise ValueError(f"A refund of {amount} is over the limit of 500")
    return {"refunded": amount}


with graphmind.run("ticket-1042", input="Please refund ORD-1042") as run:
    with graphmind.span("plan", kind="llm", input="Please refund ORD-1042", model="gpt-4o-mini") as call:
        call.set_output("Look the order up, then refund it.")
        call.set_usage(input_tokens=420, output_tokens=9)
    found = find_order("ORD-1042")
    try:
        run.set_output(issue_refund(found["order"], found["total"]))
    except ValueError:
        run.set_output("Passed on to a person.")

print(run.run_id)
