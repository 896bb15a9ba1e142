"""`junit.xml`, in the dialect that GitLab, Jenkins and GitHub's actions read."""

from xml.etree import ElementTree

from .model import Report


def junit_xml(report: Report) -> bytes:
    root = ElementTree.Element("testsuites", name="feedline-conform")
    suite = ElementTree.SubElement(root, "testsuite", name=report.engine)
    for entry in report.scenarios:
        case = ElementTree.SubElement(
            suite, "testcase", classname=entry.group, name=entry.id, time=f"{entry.seconds:.3f}"
        )
        if entry.outcome == "failed":
            failure = ElementTree.SubElement(case, "failure", message=entry.reason)
            failure.text = f"Rule: {entry.rule}\nFound: {entry.reason}\n\n{entry.details}"
        elif entry.outcome != "passed":
            ElementTree.SubElement(case, "skipped", message=f"{entry.outcome}: {entry.reason}")
    suite.attrib |= {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": "0",
        "skipped": str(len(suite.findall("*/skipped"))),
        "time": f"{report.seconds:.3f}",
        "timestamp": report.finished.isoformat(),
    }
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document
