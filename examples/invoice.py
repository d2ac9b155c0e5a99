"""An invoice as a pydantic model, whose own validator tells the model what to mend."""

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
    number: str
    lines: list[Line]
    total: float

    @model_validator(mode="after")
    def adds_up(self):
        added = round(sum(line.amount for line in self.lines), 2)
        if added != self.total:
            raise ValueError(f"The lines add up to {added}, not {self.total}. List each item once.")
        return self


agent = Agent(reflection=ReflectionConfig(critic=False))
result = agent.invoke(f"Extract this invoice.\n\n{SCAN}", output_type=Invoice)
print(result.output or f"No valid invoice after {result.iterations} passes: {result.feedback}")
