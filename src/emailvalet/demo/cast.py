"""Invented people and robots, and what they write to Sam, who runs a small theatre."""

from dataclasses import dataclass, field

from emailvalet.schemas.events import Sign
from emailvalet.schemas.message import Address

SAM = Address(name="Sam Okafor", address="sam@example.org")
ANSWERS = ("Yes, go ahead.", "On my way.", "Thanks. I'll look this afternoon.", "Fine by me.")


@dataclass(frozen=True)
class Writer:
    name: str
    address: str
    per_day: float
    sign: Sign | None
    """What Sam usually does about their mail."""
    letters: tuple[tuple[str, str], ...]
    """Subjects and texts. {n} is a number and {day} a weekday."""
    headers: dict[str, str] = field(default_factory=dict)
    to: Address = SAM


_BULK = {"List-Unsubscribe": "<mailto:leave@example.org>", "Precedence": "bulk"}
_ROBOT = {"Auto-Submitted": "auto-generated"}

# fmt: off
ANA = Writer("Ana Ruiz", "ana@example.org", 1.6, Sign.REPLIED, (
    ("Lighting rig is late",
     "Sam, the van is stuck at the ferry. Can we move the rehearsal to 4? I have to tell the cast"
     " within the hour. If not, we could run act two under the working lights and plot the cues"
     " tonight. Which would you rather?"),
    ("Understudy for {day}?",
     "Hi Sam, Ines has lost her voice. Can Theo go on for her, or do we move the preview? He"
     " knows the part, but he has never done the fight scene on the real set."),
    ("Can you sign this off today?",
     "Sam, the printer needs the programme by 3. Are you happy with page {n}? Thanks!"),
    ("Trapdoor sticks again",
     "Sam, it jammed twice in the run. Could you come down and look before the half?"),
))
CAST = (
    ANA,
    Writer("Tomas Lind", "tomas@example.org", 1.0, Sign.REPLIED, (
        ("Row F is double-booked",
         "Hi Sam, {n} people hold the same seats for {day}. May I offer them the balcony?"),
        ("Card reader is down", "Sam, there is a queue to the door. Do we take cash only?"),
        ("School party on {day}", "Hello Sam, they ask for {n} more seats. Can we fit them in?"),
    )),
    Writer("Hillside School", "office@school.example.org", 0.5, Sign.READ, (
        ("Please collect Maya early", "Maya has a temperature and is resting in the office."),
        ("Trip bus is late", "The bus is about {n} minutes behind. Please collect at the gate."),
    ), _BULK, Address(name="Parents", address="parents@school.example.org")),
    Writer("Boiler room", "alarm@plant.example.org", 0.8, Sign.PLUS, (
        ("ALARM: water in the pit", "Flood sensor {n} is wet. The pump has not started."),
        ("ALARM: pressure falling", "Boiler pressure is down {n}% in an hour. Heating may stop."),
    ), _ROBOT),
    Writer("Meter reader", "report@plant.example.org", 1.5, None, (
        ("Daily report: all normal", "{n} sensors checked. Nothing needs attention."),
        ("Energy use for {day}", "The building used {n} kWh, close to the average."),
    ), _ROBOT),
    Writer("Priya Nair", "priya@example.org", 1.6, None, (
        ("Cake in the green room", "Left over from {day}. Help yourselves."),
        ("Whose umbrella is this?", "Green, wooden handle. It has been at the door for {n} days."),
        ("Minutes of the staff meeting", "The notes from {day} are in the usual folder."),
    ), to=Address(name="All staff", address="staff@example.org")),
    Writer("Gaffer & Sons", "offers@shop.example.org", 2.5, None, (
        ("{n}% off tape, this week only", "Stock up on every colour. The sale ends on {day}."),
        ("New fog machines are in", "Thicker, quieter and {n}% cheaper to run. Shop now."),
        ("Your basket misses you", "{n} items are still waiting. Order today for free delivery."),
    ), _BULK),
    Writer("The Prompt Book", "news@prompt.example.org", 2.0, None, (
        ("{n} ways to fill a matinee", "This issue: pricing, posters and the return of the mime."),
        ("Webinar on {day}: ticketing trends", "Join our panel of experts. Register for free."),
    ), _BULK),
    Writer("Stagecraft list", "talk@lists.example.org", 3.0, None, (
        ("Best paint for a raked floor", "We tried {n} brands and they all scuff. Any tips?"),
        ("For sale: {n} old lanterns", "Collection only, from the loading dock on {day}."),
        ("Rope or wire for hand lines", "An old argument, I know, but our house is refitting."),
    ), {"List-Id": "<talk.lists.example.org>", "Precedence": "list"},
       Address(address="talk@lists.example.org")),
    Writer("Ticket desk", "no-reply@tickets.example.org", 2.5, None, (
        ("{n} tickets sold for {day}", "This is an automatic summary. Please do not reply."),
        ("Your payout is on its way", "Payout {n} has been sent to your bank."),
    ), _ROBOT),
)
# fmt: on
