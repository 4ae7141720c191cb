"""The organiser's view. It shows no answer, so that watching it cannot bias the study."""

from statistics import median

from readerstudy.pages import render
from readerstudy.sitting import Sitting


def progress_page(sitting: Sitting) -> str:
    readers, comments = [], []
    for reader, screens in sitting.screens.items():
        answers, readings = list(sitting.answers[reader]), sitting.enrolment.plan[reader]
        done = screens[len(answers)].number if len(answers) < len(screens) else len(readings)
        seconds = [0.0] * len(readings)
        for answer in answers:
            seconds[answer.reading] += answer.seconds
        readers.append(
            {
                "name": reader,
                "done": done,
                "total": len(readings),
                "seconds": f"{median(seconds[:done]):.0f}" if done else "",
                "last": answers[-1].received[:16].replace("T", " ") if answers else "",
            }
        )
        comments += [(reader, *readings[answer.reading][1:], answer.comment) for answer in answers if answer.comment]
    return render("progress.html", title=sitting.study.design.title, readers=readers, comments=comments)
