"""An invoice as a pydantic model, whose own validator tells the model what to correct."""

from pydantic import BaseModel, model_validator

from reflectfsm import Agent, ReflectionConfig

SCAN = """Harbour Print, invoice 2291
Posters      120.00
Flyers        45.50
Delivery       9.00
Total due    174.50"""


class Line(BaseModel):
    item: str
    amount: float


class Invoice(BaseModel):
    number: int
    lines: list[Line]
    total: float

    @model_validator(mode="after")
    def adds_up(self):
        added = round(sum(line.amount for line in self.lines), 2)
        if added != self.total:
            raise ValueError(f"The lines add up to {added}, not {self.total}. List each item once.")
        return self


def nothing_is_made_up(output, context):
    unknown = [line.item for line in output.lines if line.item not in context]
    return [f'Copy each item as it is written. There is no "{item}".' for item in unknown]


agent = Agent(reflection=ReflectionConfig(checks=[nothing_is_made_up], critic=False))
result = agent.invoke(f"Extract this invoice.\n\n{SCAN}", output_type=Invoice, context=SCAN)
print(result.output if result.approved else f"Not approved: {result.feedback}")
