"""A whole case as one tool. Each step is recorded, so after a crash the case goes on from where it was."""

import io
import zipfile
from datetime import timedelta

from app import systems
from app.audit import write_audit
from app.systems import Company, Credit
from pydantic import BaseModel, Field

from wxokit import ToolError
from wxokit.backend import approval, idempotency_key, meta_tool, step


class RunCaseInput(BaseModel):
    case_id: str = Field(description="The case's reference, exactly as the user gave it.")
    target_companyid: int = Field(description="The id of the company to look into.")
    profile_ids: list[str] = Field(description="The profiles to build.")


class Profile(BaseModel):
    id: str
    company: Company
    credits: list[Credit]


class Receipt(BaseModel):
    company: str
    profile_ids: list[str]
    url: str


@step(retries=2)
def get_company(company_id: int) -> Company:
    company = systems.find_company(company_id)
    if company is None:
        raise ToolError(f"There is no company {company_id}.")
    return company


@step(retries=2)
def search_credits(company: Company) -> list[Credit]:
    return systems.find_credits(company.id)


@step
def build_profile(profile_id: str, company: Company, credits: list[Credit]) -> Profile:
    write_audit(None, "profile.built", {"profile": profile_id})
    return Profile(id=profile_id, company=company, credits=credits)


@step
def package_zip(profiles: list[Profile]) -> bytes:
    with zipfile.ZipFile(package := io.BytesIO(), "w") as archive:
        for number, profile in enumerate(profiles, 1):
            archive.writestr(f"profile-{number}.json", profile.model_dump_json())
    return package.getvalue()


@step(retries=2)
def upload(package: bytes) -> str:
    # A step that is interrupted runs again. With the same key, the storage keeps one copy.
    return systems.store_package(package, idempotency_key=idempotency_key())


@meta_tool
def run_full_case(case: RunCaseInput) -> Receipt:
    """Run a whole case on a company: find its credits, build the profiles, and upload them once a person approves.

    Calling it again with the same arguments joins the same run, and repeats no work.
    """
    company = get_company(case.target_companyid)
    credits = search_credits(company)
    package = package_zip([build_profile(each, company, credits) for each in case.profile_ids])
    details = {"profiles": case.profile_ids, "credits": len(credits)}
    approval(f"Upload the profiles of {company.name}?", details, expires=timedelta(days=3))
    return Receipt(company=company.name, profile_ids=case.profile_ids, url=upload(package))
